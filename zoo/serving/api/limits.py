"""How much a request may hold. The page is told these, so that it can refuse a file when it is added."""

MAX_FILE_BYTES = 10_000_000
# The largest file must fit, and base64 makes it a third larger.
MAX_REQUEST_BYTES = 16_000_000
MAX_DOCUMENTS = 10_000
# Reading costs by the paragraph. Ten megabytes of wrapped prose have fewer lines than this.
MAX_LINES = 150_000
