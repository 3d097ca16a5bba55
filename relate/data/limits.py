"""The largest inputs that relate accepts."""

#: Columns that become nodes. Memory and time grow with the square of this number.
MOST_NODES = 2_000
#: Channels of one categorical node; the rarest categories share the last.
MOST_CATEGORIES = 64
MOST_CLASSES = 1_000
#: Columns of a file, which is the width of a spreadsheet.
MOST_FILE_COLUMNS = 16_384
#: A file's size once it is decompressed, unless the reader is told otherwise.
MOST_MEGABYTES = 2_000
#: Rows times columns of a sparse matrix that is explained, since it is held dense.
MOST_SPARSE_CELLS = 200_000_000
#: Distinct texts of a column that are read to guess its kind. More see a late change, and take longer.
SAMPLED_VALUES = 200
