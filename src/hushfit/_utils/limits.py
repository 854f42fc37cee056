"""The stated limits, each well above real use.

A limit on something public (a header, a schema) is a refusal before any charge. A limit that one
row could trip never raises: a fixed rule applies to that cell or record, and `check` reports it.
"""

MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2**20  # of a sparse matrix
MAX_LEVELS = 250_000  # of one column
MAX_CELL_LENGTH = 32_767  # characters, as in a spreadsheet; a longer cell is unreadable
MAX_RECORD_BYTES = 8 * 2**20  # a longer record of a text file is one row of unreadable cells
MAX_TITLE_ROWS = 100  # searched for the header
MAX_CLASSES = 1_000
MAX_FACTOR = 1e100  # of a weight, and its inverse the least, so that products stay finite
