"""What a file may not exceed. docs/files.md and docs/formats.md state each of these."""

MIB = 1 << 20

ROW_BYTES = 32 * MIB
COLUMNS = 10_000
JSON_DEPTH = 100

# How far down the header is looked for.
HEADER_LINES = 1_000
HEADER_BYTES = 4 * MIB

# Packed data is refused only when it passes both.
UNPACKED_BYTES = 128 * MIB
UNPACKED_RATIO = 500

PARTS = 10_000  # files in one zip
DECRYPTED_BYTES = 256 * MIB  # an encrypted zip, workbook or Parquet file, which is held in memory

AVRO_BLOCK_BYTES = 128 * MIB  # unpacked, and held in memory

SHEET_BYTES = 2048 * MIB  # one worksheet's XML, which is streamed
WORKBOOK_BYTES = 256 * MIB  # its shared texts, which are held in memory, and each of its other parts
