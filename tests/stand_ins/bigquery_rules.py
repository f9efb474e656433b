"""What BigQuery does and local-bigquery does not, for the proxy in front of it."""

import json
import re
import time
from urllib.parse import quote

from tests.stand_ins import zetasql

# BigQuery's own words for a statement that is stopped, whose reason a script then reports as invalidQuery.
STOPPED = {
    "accessDenied": "Access Denied: Table {}: Permission bigquery.tables.updateData denied on table.",
    "notFound": "Not found: Table {} was not found in location EU",
    "quotaExceeded": "Quota exceeded: Your table {} exceeded quota for Number of partition modifications.",
    "rateLimitExceeded": "Exceeded rate limits: too many table update operations for this table {}.",
}
_TABLE = re.compile(r"`([\w-]+)`\.`(\w+)`\.`([^`]+)`")
_WRITTEN = re.compile(r"(?:INSERT INTO|DELETE FROM|TRUNCATE TABLE|ALTER TABLE|UPDATE|MERGE(?: INTO)?) ([\w`.-]+)", re.I)
_EXACT_JSON = re.compile(r"PARSE_JSON\((`\w+`)\)")
_LAYOUT = ("timePartitioning", "rangePartitioning", "clustering")
_analyzed = set()


class Rules:
    """`ask(method, path, body)` calls local-bigquery, and gives its JSON or None. Tables are named by their paths."""

    def __init__(self, ask, storage):
        self._ask = ask
        self._storage = storage
        self._modified = {}
        self._row_counts = {}

    def refusal(self, job, stopped):
        """The reason and message with which BigQuery would fail the job, if any. `stopped` maps tables to reasons."""
        configuration = job["configuration"]
        if copy := configuration.get("copy"):
            source, target = (self._ask("GET", _path(table)) for table in _ends(copy))
            if source and target and any(source.get(name) != target.get(name) for name in _LAYOUT):
                return "invalid", "Incompatible table partitioning specification."
        sql = configuration.get("query", {}).get("query", "")
        for project, dataset, name in _TABLE.findall(sql):
            if reason := stopped.get(name):
                message = STOPPED[reason].format(f"{project}:{dataset}.{name}")
                return ("invalidQuery", f"Query error: {message} at [3:1]") if ";\n" in sql else (reason, message)
        return self._inexact_json(sql)

    def after(self, job):
        """Follow up a job that has succeeded."""
        configuration = job["configuration"]
        written = []
        if copy := configuration.get("copy"):
            source, target = map(_path, _ends(copy))
            self._replace_schema(target, self._ask("GET", source)["schema"])
            self._storage.pass_on_expiries(source, target)
            written = [target]
        elif load := configuration.get("load"):
            written = [_path(load["destinationTable"])]
        elif not configuration.get("dryRun"):
            if "CALL " in configuration["query"]["query"]:
                self._row_counts.clear()  # A procedure may have written to any table.
            home = configuration["query"].get("defaultDataset", {})
            for name in _WRITTEN.findall(configuration["query"]["query"]):
                parts = name.replace("`", "").split(".")
                written.append(_joined(*[home.get("projectId"), home.get("datasetId")][: 3 - len(parts)], *parts))
        for path in set(written):
            self._storage.expire_partitions(path)
        self._modified |= dict.fromkeys(written, time.time_ns() // 10**6)

    def after_patch(self, reference):
        """Follow up a change of a table's settings, which may have made partitions expire."""
        if self._storage.expire_partitions(_path(reference)):
            self._modified[_path(reference)] = time.time_ns() // 10**6

    def as_bigquery_reports(self, table):
        """Correct a table's metadata. local-bigquery counts deleted rows, and does not note when rows change."""
        modified = max(int(table["lastModifiedTime"]), self._modified.get(_path(table["tableReference"]), 0))
        table = table | {"lastModifiedTime": str(modified)}
        reference = table["tableReference"]
        location = self._storage.location_of(reference["projectId"], reference["datasetId"])
        return table | {"numRows": self._row_count(table), "location": location}

    def has_row_policies(self, sql):
        listings = (self._ask("GET", f"{_joined(*table)}/rowAccessPolicies") for table in _TABLE.findall(sql))
        return any(listing and listing.get("rowAccessPolicies") for listing in listings)

    def analyze(self, query):
        """Raises ZetaSQLError unless Google's analyzer takes the SQL, over the tables as they are now."""
        sql, tables = query["query"], {}
        for table in set(_TABLE.findall(sql)):
            if found := self._ask("GET", _joined(*table)):
                tables[".".join(table)] = {field["name"]: _type(field) for field in found["schema"]["fields"]}
            elif not sql.startswith("DROP"):
                return  # the job fails for that
        parameters = {
            parameter["name"]: _parameter_type(parameter["parameterType"])
            for parameter in query.get("queryParameters", ())
        }
        shape = re.sub(r"[0-9a-f]{12,}", "", repr((sql, sorted(tables.items()), parameters)))
        if shape not in _analyzed:
            zetasql.analyze(sql, tables, parameters)
            _analyzed.add(shape)

    def _row_count(self, table):
        """Count a table's rows once for each state of it, since a query is slow."""
        reference, estimate = table["tableReference"], table.get("numRows", "0")
        if estimate == "0" or reference["tableId"] == "_dropload_commits":  # Receipts are never deleted.
            return estimate
        state = _path(reference), table["lastModifiedTime"], estimate
        if state not in self._row_counts:
            sql = "SELECT COUNT(*) FROM `{projectId}`.`{datasetId}`.`{tableId}`".format(**reference)
            found = self._query(reference["projectId"], sql)
            self._row_counts[state] = found["rows"][0]["f"][0]["v"] if found else estimate
        return self._row_counts[state]

    def _replace_schema(self, table, schema):
        """An overwritten table has the modes, descriptions and policy tags of its source, and no others."""
        project, _, dataset, _, name = table.split("/")
        for field in schema["fields"]:
            if field.get("mode") == "REQUIRED":
                self._query(project, f"ALTER TABLE `{dataset}`.`{name}` ALTER COLUMN `{field['name']}` SET NOT NULL")
        self._ask("PATCH", table, {"schema": schema})

    def _inexact_json(self, sql):
        """By default PARSE_JSON refuses a number that does not survive its own way of printing a double."""
        scratch = next((table for table in _TABLE.findall(sql) if "_scratch_" in table[2]), None)
        for column in set(_EXACT_JSON.findall(sql)) if scratch else ():
            found = self._query(scratch[0], f"SELECT DISTINCT {column} FROM `{'.'.join(scratch)}`")
            texts = [row["f"][0]["v"] for row in (found or {}).get("rows", ())]
            listed = json.dumps([text for text in texts if text], ensure_ascii=False)
            try:
                zetasql.evaluate(f"SELECT PARSE_JSON(text) AS value FROM UNNEST(ARRAY<STRING>{listed}) AS text")
            except zetasql.ZetaSQLError as error:
                return "invalidQuery", f"Query error: {error}"
        return None

    def _query(self, project, sql):
        return self._ask("POST", f"{project}/queries", {"query": sql, "useLegacySql": False, "timeoutMs": 100_000})


def _ends(copy):
    return copy["sourceTables"][0], copy["destinationTable"]


def _path(reference):
    return _joined(reference["projectId"], reference["datasetId"], reference["tableId"])


def _joined(project, dataset, name):
    return f"{project}/datasets/{dataset}/tables/{quote(name)}"


def _type(field):
    return f"ARRAY<{field['type']}>" if field.get("mode") == "REPEATED" else field["type"]


def _parameter_type(kind):
    return f"ARRAY<{kind['arrayType']['type']}>" if kind["type"] == "ARRAY" else kind["type"]
