"""Why a warehouse refuses a commit."""

from dropload.core.problems import Code


class WarehouseCode(Code):
    TABLE_DIFFERS = (
        "table-differs",
        "The table has other columns, types or partitioning than the config. See `dropload reload`.",
    )
    TABLE_NOT_OURS = "table-not-ours", "The file is named after a table that this integration did not create."
    TABLE_NAME_CASE = "table-name-case", "Another table's name differs only by letter case."
    SIDE_TABLE_CHANGED = (
        "side-table-changed",
        "The table that `reload` built was altered before the swap. Run it again.",
    )
    NO_WORK_DATASET = "no-work-dataset", "The table is protected, and this account is not in `work_dataset_users`."
    TOO_MANY_DAYS = "too-many-days", "The file holds over 4,000 days of a partitioned BigQuery table."
    REJECTED = (
        "rejected-by-warehouse",
        "The warehouse could not work out or store a value, as when `derive` divides by zero.",
    )
    GAVE_UP = "gave-up", "An outage lasted too long, and no row landed. Mend the fault, then `dropload retry`."
