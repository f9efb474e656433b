# What the console's account may do. With operators it loads files as the function does. Without them it only reads.

locals {
  console      = try(google_service_account.account["console"], null)
  console_acts = try(length(var.console.operators), 0) > 0

  # No config can be read without these secrets.
  settings_for_pages = [
    local.written_places,
    [for name in ["anonymize_key", "console_url"] : try(local.written[name], null)],
    try(local.written.mail.url, null),
    [for name in ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] : "env:${name}"],
  ]
  # Actions also decrypt files and send notices, but never pull from a source.
  settings_for_actions = { for name, value in local.written : name => value if name != "connections" && local.console_acts }

  console_variables = flatten(regexall(local.secret_reference, jsonencode([local.settings_for_pages, local.settings_for_actions])))
  console_secret_ids = merge(
    { for name, id in local.secret_ids : name => id if var.console != null && contains(local.console_variables, name) },
    { for secret in google_secret_manager_secret.console : "DROPLOAD_CONSOLE_SECRET" => secret.secret_id },
  )
}

resource "google_secret_manager_secret_iam_member" "console" {
  for_each = local.console_secret_ids

  project   = var.project
  secret_id = each.value
  role      = "roles/secretmanager.secretAccessor"
  member    = local.console.member

  depends_on = [google_secret_manager_secret_version.given]
}

resource "google_storage_bucket_iam_member" "console" {
  for_each = toset(var.console == null || local.on_s3 ? [] : [
    local.console_acts ? "roles/storage.objectUser" : "roles/storage.objectViewer",
    "roles/storage.legacyBucketReader",
  ])

  bucket = google_storage_bucket.drops[0].name
  role   = each.key
  member = local.console.member
}

resource "google_storage_bucket_iam_member" "console_config" {
  count = local.consoles

  bucket = google_storage_bucket.deploy.name
  role   = "roles/storage.objectViewer"
  member = local.console.member
}

resource "google_bigquery_dataset_iam_member" "console" {
  for_each = { for id, place in local.datasets : id => place if var.console != null }

  project    = each.value.project
  dataset_id = each.value.dataset
  role       = local.console_acts ? "roles/bigquery.dataEditor" : "roles/bigquery.dataViewer"
  member     = local.console.member

  depends_on = [google_bigquery_dataset.dataset]
}

# The work datasets that the module creates name the console in their own access lists.
resource "google_bigquery_dataset_iam_member" "console_existing_work" {
  for_each = setintersection(local.console_acts ? keys(local.work_datasets) : [], var.existing_datasets)

  project    = local.warehouse.project
  dataset_id = each.key
  role       = "roles/bigquery.dataEditor"
  member     = local.console.member
}

# An action first finishes what an interrupted run began, so it must read jobs that are not its own.
resource "google_project_iam_member" "console" {
  for_each = toset(concat(
    var.console == null ? [] : ["roles/bigquery.jobUser"],
    local.console_acts ? ["roles/bigquery.resourceViewer"] : [],
  ))

  project = local.warehouse.project
  role    = each.key
  member  = local.console.member
}
