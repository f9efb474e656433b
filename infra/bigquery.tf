locals {
  home_datasets = concat(
    [local.warehouse.dataset],
    [for name, application in try(local.written.applications, {}) : try(application.dataset, replace(name, "-", "_"))],
    [for connection in values(try(local.written.connections, {})) : connection.dataset if can(connection.dataset)],
  )
  integration_places = {
    for name, each in local.integrations : name => { project = try(each.project, local.warehouse.project), dataset = try(each.dataset, local.warehouse.dataset) }
  }
  datasets = {
    for place in distinct(concat(
      [for dataset in local.home_datasets : { project = local.warehouse.project, dataset = dataset }],
      values(local.integration_places),
    )) : "${place.project}.${place.dataset}" => place
  }
  new_datasets = {
    for id, place in local.datasets : id => place
    if place.project == local.warehouse.project && !contains(var.existing_datasets, place.dataset)
  }
}

resource "google_bigquery_dataset" "dataset" {
  for_each = local.new_datasets

  project                    = each.value.project
  dataset_id                 = each.value.dataset
  location                   = var.region
  delete_contents_on_destroy = false

  depends_on = [google_project_service.api]

  lifecycle {
    prevent_destroy = true
  }
}

resource "google_bigquery_dataset_iam_member" "runner" {
  for_each = local.datasets

  project    = each.value.project
  dataset_id = each.value.dataset
  role       = "roles/bigquery.dataEditor"
  member     = local.runner.member

  depends_on = [google_bigquery_dataset.dataset]
}

# Every job runs in the warehouse's project, wherever its table is.
resource "google_project_iam_member" "runner" {
  project = local.warehouse.project
  role    = "roles/bigquery.jobUser"
  member  = local.runner.member
}

# A run finishes what an interrupted `retry`, `undo` or `reload` began, so it must read jobs that are not its own.
resource "google_project_iam_member" "job_reader" {
  project = local.warehouse.project
  role    = "roles/bigquery.resourceViewer"
  member  = local.runner.member
}

# Staged rows and the side tables of `undo` and `reload` lack their table's policy tags and row access policies. So
# they lie in a private dataset, and since no job can reach across locations, there is one for each.
data "google_bigquery_dataset" "existing" {
  for_each = { for id, place in local.datasets : id => place if !contains(keys(local.new_datasets), id) }

  project    = each.value.project
  dataset_id = each.value.dataset
}

locals {
  locations = concat(
    length(local.new_datasets) > 0 ? [var.region] : [],
    [for dataset in data.google_bigquery_dataset.existing : dataset.location],
  )
  # dropload finds them by these names.
  work_datasets = {
    for location in local.locations : "${local.warehouse.dataset}_work_${replace(lower(location), "-", "_")}" => location...
  }
}

resource "google_bigquery_dataset" "work" {
  for_each = { for name, locations in local.work_datasets : name => locations[0] if !contains(var.existing_datasets, name) }

  project                     = local.warehouse.project
  dataset_id                  = each.key
  location                    = each.value
  description                 = "dropload's working copies of rows. Whoever can read this dataset sees them unprotected."
  default_table_expiration_ms = 7 * 24 * 60 * 60 * 1000
  max_time_travel_hours       = 48 # the shortest
  delete_contents_on_destroy  = true

  # Without an access list, BigQuery would admit all the project's viewers and editors. A dataset must have an owner.
  access {
    role          = "OWNER"
    special_group = "projectOwners"
  }

  dynamic "access" {
    for_each = concat([local.runner.member], local.console_acts ? [local.console.member] : [], tolist(var.work_dataset_users))
    content {
      role           = "WRITER"
      user_by_email  = startswith(access.value, "group:") ? null : split(":", access.value)[1]
      group_by_email = startswith(access.value, "group:") ? split(":", access.value)[1] : null
    }
  }

  depends_on = [google_project_service.api]
}

resource "google_bigquery_dataset_iam_member" "existing_work" {
  for_each = setintersection(keys(local.work_datasets), var.existing_datasets)

  project    = local.warehouse.project
  dataset_id = each.key
  role       = "roles/bigquery.dataEditor"
  member     = local.runner.member
}
