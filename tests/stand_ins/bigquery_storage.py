"""Locations, expiries and masking, as BigQuery's documentation has them, for the proxy in front of local-bigquery."""

import re
from datetime import UTC, datetime, timedelta

_TABLE = re.compile(r"`([\w-]+)`\.`(\w+)`\.`([^`]+)`")
_LONGEST_QUERY = 2**20


def tables_of(job):
    """Return the (project, dataset, name) of each table that a job names in full."""
    configuration = job["configuration"]
    copy = configuration.get("copy", {})
    named = [*copy.get("sourceTables", ()), copy.get("destinationTable")]
    named.append(configuration.get("load", {}).get("destinationTable"))
    tables = [(table["projectId"], table["datasetId"], table["tableId"]) for table in named if table]
    return tables + _TABLE.findall(configuration.get("query", {}).get("query", ""))


class Storage:
    """`ask(method, path, body)` calls local-bigquery, and gives its JSON or None."""

    def __init__(self, ask):
        self._ask = ask
        self._locations = {}

    def location_of(self, project, dataset):
        if (project, dataset) not in self._locations:
            found = self._ask("GET", f"{project}/datasets/{dataset}")
            if not found:
                return None
            self._locations[project, dataset] = found["location"]
        return self._locations[project, dataset]

    def location_for(self, job):
        """A job that names no location runs where the first dataset that it names is."""
        places = (self.location_of(project, dataset) for project, dataset, _ in tables_of(job))
        return job["jobReference"].get("location") or next(filter(None, places), "EU")

    def refusal(self, job):
        """Return the reason and message of a job that is too long, or reaches outside its location."""
        if len(job["configuration"].get("query", {}).get("query", "")) > _LONGEST_QUERY:
            return "invalidQuery", "The query is too large. The maximum standard SQL query length is 1024.00K."
        location = self.location_for(job)
        for project, dataset, _ in tables_of(job):
            if (self.location_of(project, dataset) or location).lower() != location.lower():
                return "notFound", f"Not found: Dataset {project}:{dataset} was not found in location {location}"
        return None

    def with_inherited_expiry(self, table):
        """Give a new table its dataset's default partition expiry. local-bigquery applies the one for tables."""
        reference, partitioning = table["tableReference"], table.get("timePartitioning")
        if partitioning and not partitioning.get("expirationMs"):
            dataset = self._ask("GET", "{projectId}/datasets/{datasetId}".format(**reference)) or {}
            if life := dataset.get("defaultPartitionExpirationMs"):
                partitioning["expirationMs"] = life
        return table

    def pass_on_expiries(self, source, target):
        """Assume the worst of a copy job: the overwritten table gets its source's expiries."""
        found = self._ask("GET", source)
        settings = {"expirationTime": found.get("expirationTime")}
        if partitioning := found.get("timePartitioning"):
            settings["timePartitioning"] = {"expirationMs": None} | partitioning
        self._ask("PATCH", target, settings)

    def expire_partitions(self, path):
        """Delete a table's daily partitions that ended longer ago than they are kept. Return whether they expire."""
        table = self._ask("GET", path) or {}
        partitioning = table.get("timePartitioning") or {}
        if not partitioning.get("expirationMs"):
            return False
        oldest = datetime.now(UTC) - timedelta(milliseconds=int(partitioning["expirationMs"]))
        reference = table["tableReference"]
        name = "`{projectId}`.`{datasetId}`.`{tableId}`".format(**reference)
        sql = f"DELETE FROM {name} WHERE CAST(`{partitioning['field']}` AS DATE) < DATE '{oldest:%Y-%m-%d}'"
        self._ask(
            "POST", f"{reference['projectId']}/queries", {"query": sql, "useLegacySql": False, "timeoutMs": 10**5}
        )
        return True

    def reads_tagged_columns(self, sql):
        for project, dataset, name in _TABLE.findall(sql):
            table = self._ask("GET", f"{project}/datasets/{dataset}/tables/{name}") or {}
            fields = table.get("schema", {}).get("fields", ())
            if any(field.get("policyTags") and f"`{field['name']}`" in sql for field in fields):
                return True
        return False
