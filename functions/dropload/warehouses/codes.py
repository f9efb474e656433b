"""Why a warehouse refuses a commit."""

from dropload.core.problems import Code


class WarehouseCode(Code):
    TABLE_DIFFERS = (
        "table-differs",
        "The table exists with other columns, types or partitioning than the config declares. New optional "
        "columns are added, and INTEGER widens to NUMERIC, by themselves. Otherwise change the config as the message "
        "says, or rebuild the table with `dropload reload`. Then `dropload retry`.",
    )
    TABLE_NOT_OURS = (
        "table-not-ours",
        "The file is named after a table that this integration did not create. Rename the file.",
    )
    TABLE_NAME_CASE = (
        "table-name-case",
        "A table exists whose name differs only by letter case, which DuckDB cannot tell apart. "
        "Use that table's spelling, or another name.",
    )
    SIDE_TABLE_CHANGED = (
        "side-table-changed",
        "The table that `reload` built beside yours was removed or altered before it could take its place. Nothing "
        "changed. Run the command again.",
    )
    NO_WORK_DATASET = (
        "no-work-dataset",
        "The BigQuery table has policy tags, row access policies or its own key, so `undo` and `reload` copy its rows "
        "only into the private work dataset. Apply the Terraform module, and name this account in its "
        "`work_dataset_users`.",
    )
    TOO_MANY_DAYS = (
        "too-many-days",
        "BigQuery writes at most 4,000 days of a partitioned table in one load. Split the file by date, or "
        "partition by another column.",
    )
    REJECTED = (
        "rejected-by-warehouse",
        "The warehouse could not work out or store a value, as when `derive` divides by zero or a CAST meets text "
        "that is no number. Mend the row, or use SAFE_DIVIDE or SAFE_CAST to get NULL.",
    )
    GAVE_UP = (
        "gave-up",
        "The load kept failing for a reason outside the file and was given up; no row of it landed. "
        "Mend the fault, then `dropload retry`.",
    )
