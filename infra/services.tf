resource "google_project_service" "api" {
  for_each = toset(concat(
    ["artifactregistry", "bigquery", "cloudbuild", "cloudfunctions", "cloudscheduler", "iam", "logging", "monitoring", "run", "secretmanager", "storage"],
    var.load_on_upload ? ["eventarc", "pubsub", "workloadidentity"] : [],
    var.console == null ? [] : ["iap", "workloadidentity"],
  ))

  project            = var.project
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

resource "google_service_account" "account" {
  for_each = merge(
    {
      runner  = "Loads the files"
      caller  = "Starts the runs"
      builder = "Builds the function"
    },
    var.console == null ? {} : { console = "Serves the console" },
  )

  project      = var.project
  account_id   = "${var.name}-${each.key}"
  display_name = "${var.name}: ${each.value}"

  depends_on = [google_project_service.api]
}

data "google_project" "project" {
  count = var.load_on_upload || var.console != null ? 1 : 0

  project_id = var.project
}

locals {
  project_number = one(data.google_project.project[*].number)

  runner  = google_service_account.account["runner"]
  caller  = google_service_account.account["caller"]
  builder = google_service_account.account["builder"]
}
