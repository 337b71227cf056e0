"""The file schema: every record that a saved or pickled fit can hold.

Tags, keyword names and stored types are the format, and change only with a migration. Import paths
and attribute names belong to the code, and may change freely.
"""

from lissom._files.codecs import OneOf
from lissom._files.schema.bases import BASIS
from lissom._files.schema.curves import CURVE_FIT, QUANTILE_FIT
from lissom._files.schema.gam import GAM_FIT
from lissom._files.schema.gam_batches import GAM_BATCH_FIT
from lissom._files.schema.linear import LINEAR_FIT

ROOT = OneOf(CURVE_FIT, QUANTILE_FIT, GAM_FIT, GAM_BATCH_FIT, LINEAR_FIT, *BASIS.records.values())
