"""Check that an sdist and a wheel hold what they should, and nothing else."""

import re
import sys
import tarfile
import zipfile
from pathlib import PurePosixPath

LICENSES = {"LICENSE", "src/lissom/datasets/ISLP-LICENSE.txt"}

with tarfile.open(sys.argv[1]) as archive:
    sdist = {member.name.partition("/")[2] for member in archive if member.isfile()}
with zipfile.ZipFile(sys.argv[2]) as archive:
    wheel = {name for name in archive.namelist() if not name.endswith("/")}

build_products = {name for name in sdist if re.search(r"__pycache__|\.(so|pyc|cpp)$", name)}
assert not build_products, f"The sdist holds {sorted(build_products)}"
assert LICENSES | {"src/lissom/py.typed"} <= sdist

sources = {PurePosixPath(name).relative_to("src") for name in sdist if name.startswith("src/")}
expected = {str(path) for path in sources if path.suffix not in {".build", ".h", ".pxd", ".pyx"}}
packaged = {name for name in wheel if name.startswith("lissom/")}
extensions = {name for name in packaged if re.search(r"\.abi3[\w-]*\.so$", name)}
difference = (packaged - extensions) ^ expected
assert not difference, f"The wheel and src/ differ in {sorted(difference)}"

kernels = {str(path.with_suffix("")) for path in sources if path.suffix == ".pyx"}
built = {name.partition(".")[0].removesuffix("_baseline") for name in extensions}
assert kernels <= built, f"The wheel lacks the kernels {sorted(kernels - built)}"
assert {name.partition(".dist-info/licenses/")[2] for name in wheel} >= LICENSES
