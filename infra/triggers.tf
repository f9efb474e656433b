# What starts the functions: the schedule, a deploy and, if wanted, each upload.

locals {
  function_url = google_cloudfunctions2_function.function["ingest"].service_config[0].uri
}

resource "terraform_data" "deployed_at" {
  input = timestamp()
  triggers_replace = sha256(jsonencode([
    local.config_text,
    [for file in google_storage_bucket_object.sql : file.content],
    data.archive_file.source.output_sha256,
  ]))

  depends_on = [
    google_cloud_run_v2_service_iam_member.caller,
    google_cloud_run_v2_job_iam_member.runner,
    google_project_iam_member.job_reader,
    google_project_iam_member.runner,
    google_storage_bucket_iam_member.runner,
    google_storage_bucket_object.config,
  ]

  lifecycle {
    ignore_changes = [input]
  }
}

resource "google_cloud_scheduler_job" "function" {
  for_each = {
    scheduled = { schedule = var.schedule, retries = 0 }
    # Cron has no "once", so this also comes round a year later, as one more harmless run.
    # Its retries outlast the minutes that new grants can take to work.
    after-deploy = { schedule = formatdate("m h D M '*'", timeadd(terraform_data.deployed_at.output, "3m")), retries = 4 }
  }

  project          = var.project
  region           = var.region
  name             = "${var.name}-${each.key}"
  schedule         = each.value.schedule
  time_zone        = "Etc/UTC"
  attempt_deadline = "${var.function.timeout_seconds}s"

  dynamic "retry_config" {
    for_each = setsubtract([each.value.retries], [0])
    content {
      retry_count          = retry_config.value
      min_backoff_duration = "60s"
    }
  }

  http_target {
    http_method = "POST"
    uri         = "${local.function_url}/"

    oidc_token {
      service_account_email = local.caller.email
      audience              = local.function_url
    }
  }
}

data "google_storage_project_service_account" "agent" {
  count = var.load_on_upload ? 1 : 0

  project = var.project

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "event_publisher" {
  count = var.load_on_upload ? 1 : 0

  project = var.project
  role    = "roles/pubsub.publisher"
  member  = data.google_storage_project_service_account.agent[0].member
}

resource "google_project_iam_member" "event_receiver" {
  count = var.load_on_upload ? 1 : 0

  project = var.project
  role    = "roles/eventarc.eventReceiver"
  member  = local.caller.member
}

# Google makes Eventarc's agent only on first use, which is too late for the first trigger.
resource "google_workload_identity_service_agent" "eventarc" {
  count = var.load_on_upload ? 1 : 0

  parent = "projects/${local.project_number}/locations/global/serviceProducers/eventarc.googleapis.com"

  depends_on = [google_project_service.api]
}

resource "google_project_iam_member" "event_agent" {
  count = var.load_on_upload ? 1 : 0

  project = var.project
  role    = "roles/eventarc.serviceAgent"
  member  = "serviceAccount:service-${local.project_number}@gcp-sa-eventarc.iam.gserviceaccount.com"

  # The condition makes this a binding of its own, so removing it never takes the role from the project's other triggers.
  condition {
    title      = "For ${var.name}"
    expression = "request.time > timestamp(\"2000-01-01T00:00:00Z\")"
  }

  depends_on = [google_workload_identity_service_agent.eventarc]
}
