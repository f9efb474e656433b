locals {
  jobs          = var.job == null ? 0 : 1
  job_schedules = try(var.job.schedule, null) == null ? 0 : 1

  # Spelled out, since the function must know it before the job, which runs its image, can exist.
  job_path = "projects/${var.project}/locations/${var.region}/jobs/${var.name}-job"
}

resource "google_cloud_run_v2_job" "job" {
  count = local.jobs

  project             = var.project
  location            = var.region
  name                = "${var.name}-job"
  deletion_protection = false

  template {
    task_count = var.job.tasks

    template {
      service_account = local.runner.email
      timeout         = "${var.job.timeout_seconds}s"
      max_retries     = 1

      containers {
        image   = local.image
        command = ["/cnb/lifecycle/launcher"]
        args    = ["python", "-m", "dropload.serverless.task"]

        resources {
          limits = { cpu = var.job.cpus, memory = "${var.job.memory_gib}Gi" }
        }

        dynamic "env" {
          for_each = merge(local.environment, { DROPLOAD_TIMEOUT_SECONDS = var.job.timeout_seconds })
          content {
            name  = env.key
            value = env.value
          }
        }

        dynamic "env" {
          for_each = local.secret_ids
          content {
            name = env.key
            value_source {
              secret_key_ref {
                secret  = env.value
                version = "latest"
              }
            }
          }
        }
      }

      dynamic "vpc_access" {
        for_each = var.vpc_connector[*]
        content {
          connector = vpc_access.value
        }
      }
    }
  }
}

# The function starts the job when it has left it work, unless it sees that the job is still running.
resource "google_cloud_run_v2_job_iam_member" "runner" {
  for_each = toset(var.job == null ? [] : ["roles/run.invoker", "roles/run.viewer"])

  project  = var.project
  location = var.region
  name     = google_cloud_run_v2_job.job[0].name
  role     = each.key
  member   = local.runner.member
}

resource "google_cloud_run_v2_job_iam_member" "caller" {
  count = local.job_schedules

  project  = var.project
  location = var.region
  name     = google_cloud_run_v2_job.job[0].name
  role     = "roles/run.invoker"
  member   = local.caller.member
}

resource "google_cloud_scheduler_job" "job" {
  count = local.job_schedules

  project   = var.project
  region    = var.region
  name      = "${var.name}-job"
  schedule  = var.job.schedule
  time_zone = "Etc/UTC"

  http_target {
    http_method = "POST"
    uri         = "https://run.googleapis.com/v2/${local.job_path}:run"

    oauth_token {
      service_account_email = local.caller.email
    }
  }

  depends_on = [google_cloud_run_v2_job_iam_member.caller]
}
