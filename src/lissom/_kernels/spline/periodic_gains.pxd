"""The gains that extend `shared_filter.pxd` to periodic splines.

Its filters give the leave-one-out error for a cut state of 0. The estimate of that state is linear
in y, and so is its effect on the error.
"""

from lissom._kernels.core.simd cimport Lanes
from lissom._kernels.spline.curve_pack cimport CurvePack, get_row
from lissom._kernels.spline.kalman cimport (
    InformationMatrix,
    compute_joint_determinant,
    propagate_information,
    scale_information,
)
from lissom._kernels.spline.periodic cimport (
    PeriodicState,
    apply_periodic_time_update,
    compute_value_response,
    make_cut_state,
)
from lissom._kernels.spline.periodic_variance cimport PeriodicPosterior
from lissom._kernels.spline.state_history cimport load_state


cdef struct CutGains:
    Lanes to_value, to_slope  # the coefficients of this row's y in the cut state
    Lanes from_error, from_value, from_slope  # those of the row's leave-one-out error


cdef inline InformationMatrix make_cut_prior(Lanes h) noexcept nogil:
    """The information at a distance h from a known state, at E = 1."""
    cdef InformationMatrix info = make_cut_state(1).base.info
    propagate_information(&info, h)
    scale_information(&info, 1 / info.E)
    return info


cdef inline CutGains compute_cut_gains(
    const CurvePack* pack, const PeriodicPosterior* posterior, Py_ssize_t i, Lanes w,
    Lanes* complement,
) noexcept nogil:
    """For row i, whose weight over lam is `w`. Also correct `complement`, which is 1 - leverage."""
    cdef PeriodicState left, right = make_cut_state(-1)
    load_state(&posterior.forward, i, &left)
    if i + 1 < pack.size:
        load_state(&posterior.backward, i + 1, &right)
    apply_periodic_time_update(&right, get_row(pack.gap.const_data(), i, pack.stride))
    cdef const InformationMatrix* p = &left.base.info
    cdef const InformationMatrix* q = &right.base.info
    cdef Lanes inv_det = 1 / compute_joint_determinant(p, q)
    cdef Lanes on_value = inv_det * compute_value_response(p, left.to_value, q, right.to_value)
    cdef Lanes on_slope = inv_det * compute_value_response(p, left.to_slope, q, right.to_slope)
    cdef Lanes to_value = w * (posterior.cut.vv * on_value + posterior.cut.vs * on_slope)
    cdef Lanes to_slope = w * (posterior.cut.vs * on_value + posterior.cut.ss * on_slope)
    cdef Lanes conditional = complement[0]
    complement[0] -= to_value * on_value + to_slope * on_slope
    cdef Lanes factor = 1 / complement[0]
    return CutGains(
        to_value, to_slope, factor * conditional, -factor * on_value, -factor * on_slope
    )
