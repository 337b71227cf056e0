"""The convex cone of the coefficients that give a smooth its shape. See `shape_cone.pyi`."""

from libcpp.vector cimport vector

from lissom._kernels.basis.function_space cimport FunctionSpace, read_space
from lissom._kernels.core.buffers cimport get_doubles, get_writable_doubles
from lissom._kernels.core.cholesky cimport CholeskyFactor, factorise_cholesky
from lissom._kernels.core.curves cimport CurveStatistics
from lissom._kernels.glm.dual_active_set cimport ActiveSet, Inequality, project_onto_feasible_set
from lissom._kernels.glm.shape_conditions cimport (
    ShapeCondition,
    are_conditions_met,
    list_conditions,
    set_inequalities,
)

cdef enum:
    RESOLUTION = 128


def build_normals(record, constraints, double x_min, double x_max, alpha):
    cdef FunctionSpace space = read_space(record)
    cdef vector[double] limits = constraints
    cdef vector[ShapeCondition] conditions
    cdef CurveStatistics stats
    cdef ActiveSet qp
    cdef Inequality row
    cdef Py_ssize_t j
    stats.x_min, stats.x_max = x_min, x_max
    list_conditions(limits.data(), 0, 1, &conditions)
    is_met = are_conditions_met(&qp, &space, &stats, &conditions, get_doubles(alpha, space.size))
    set_inequalities(&qp, &space, &stats, &conditions, RESOLUTION)
    cdef vector[double] normals = vector[double](qp.inequalities.size() * space.size)
    cdef double* out = normals.data()
    for row in qp.inequalities:
        for j in range(row.count):
            out[row.first + j] = qp.values[row.offset + j]
        out += space.size
    return normals, is_met


def project_onto_cone(normals, point, active_basis):
    cdef Py_ssize_t i, size = len(point), count = len(normals)
    cdef const double* values = get_doubles(normals, count * size)
    cdef double* coordinates = get_writable_doubles(point, size)
    cdef double* out = get_writable_doubles(active_basis, size * size)
    cdef vector[double] identity = vector[double](size * size)
    cdef CholeskyFactor factor
    cdef ActiveSet qp
    with nogil:
        qp.values.assign(values, values + count * size)
        for i in range(count):
            qp.inequalities.push_back(Inequality(0, size, i * size, 0))
        for i in range(size):
            identity[i * size + i] = 1
        qp.transform = NULL
        qp.alpha_size, factor.work = size, 0
        factorise_cholesky(&factor, identity.data(), size, NULL, 0)
        project_onto_feasible_set(&qp, &factor, coordinates)
        for i in range(size * size):
            out[i] = qp.root[i] if i < qp.active_count * size else 0
    return qp.is_converged
