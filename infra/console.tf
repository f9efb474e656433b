# The console: a Cloud Run service that only Identity-Aware Proxy may call. Its rights are in console_rights.tf.

locals {
  consoles     = var.console == null ? 0 : 1
  console_name = "${var.name}-console"

  # Cloud Run's address is predictable. It is spelled out, since the function must know it before the console, which
  # runs its image, can exist.
  console_url = var.console == null ? null : "https://${local.console_name}-${local.project_number}.${var.region}.run.app"
}

resource "google_cloud_run_v2_service" "console" {
  count = local.consoles

  project             = var.project
  location            = var.region
  name                = local.console_name
  ingress             = "INGRESS_TRAFFIC_ALL"
  iap_enabled         = true
  deletion_protection = false

  template {
    service_account                  = local.console.email
    timeout                          = "300s"
    max_instance_request_concurrency = 8

    scaling {
      min_instance_count = 0
      max_instance_count = 2
    }

    containers {
      image   = local.image
      command = ["/cnb/lifecycle/launcher"]
      # gunicorn listens on the PORT that Cloud Run sets, and leaves time limits to Cloud Run.
      args = ["python", "-m", "gunicorn", "--workers=1", "--threads=8", "--timeout=0", "--no-control-socket", "dropload.console.wsgi:create()"]

      resources {
        limits            = { cpu = var.function.cpus, memory = "${var.function.memory_gib}Gi" }
        cpu_idle          = !local.console_acts # An action goes on after its request has been answered.
        startup_cpu_boost = true
      }

      dynamic "env" {
        for_each = merge(local.environment, {
          DROPLOAD_CONSOLE_AUDIENCE  = "/projects/${local.project_number}/locations/${var.region}/services/${local.console_name}"
          DROPLOAD_CONSOLE_VIEWERS   = join(",", var.console.viewers)
          DROPLOAD_CONSOLE_OPERATORS = join(",", var.console.operators)
        })
        content {
          name  = env.key
          value = env.value
        }
      }

      dynamic "env" {
        for_each = local.console_secret_ids
        content {
          name = env.key
          value_source {
            secret_key_ref {
              secret = env.value
              # Instances with different signing keys would refuse each other's forms, so a new key makes a new revision.
              version = env.key == "DROPLOAD_CONSOLE_SECRET" ? google_secret_manager_secret_version.console[0].version : "latest"
            }
          }
        }
      }
    }

    # Only actions send mail, which may go to a private server.
    dynamic "vpc_access" {
      for_each = local.console_acts ? var.vpc_connector[*] : []
      content {
        connector = vpc_access.value
      }
    }
  }

  # The console reads the config as it starts.
  depends_on = [google_storage_bucket_object.config, time_sleep.grants]
}

# This key signs the console's cookies and forms.
resource "google_secret_manager_secret" "console" {
  count = local.consoles

  project   = var.project
  secret_id = "${var.name}-DROPLOAD_CONSOLE_SECRET"

  replication {
    auto {}
  }

  depends_on = [google_project_service.api]
}

resource "google_secret_manager_secret_version" "console" {
  count = local.consoles

  secret      = google_secret_manager_secret.console[0].id
  secret_data = "${uuid()}${uuid()}" # Terraform draws these from the system's secure random source.

  lifecycle {
    create_before_destroy = true
    ignore_changes        = [secret_data]
  }
}

# Google makes the proxy's agent only on first use, which is too late for its grant.
resource "google_workload_identity_service_agent" "iap" {
  count = local.consoles

  parent = "projects/${local.project_number}/locations/global/serviceProducers/iap.googleapis.com"

  depends_on = [google_project_service.api]
}

# A binding, unlike a member, also takes the role from anyone who was given it on this service by hand.
resource "google_cloud_run_v2_service_iam_binding" "console_invoker" {
  count = local.consoles

  project  = var.project
  location = var.region
  name     = google_cloud_run_v2_service.console[0].name
  role     = "roles/run.invoker"
  members  = ["serviceAccount:service-${local.project_number}@gcp-sa-iap.iam.gserviceaccount.com"]

  depends_on = [google_workload_identity_service_agent.iap]
}

resource "google_iap_web_cloud_run_service_iam_member" "console" {
  for_each = toset(var.console == null ? [] : setunion(var.console.viewers, var.console.operators))

  project                = local.project_number
  location               = var.region
  cloud_run_service_name = google_cloud_run_v2_service.console[0].name
  role                   = "roles/iap.httpsResourceAccessor"
  member                 = each.key
}

output "console" {
  description = "The console's address, if there is one."
  value       = local.console_url
}
