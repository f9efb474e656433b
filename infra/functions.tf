locals {
  environment = merge(
    { for url in local.console_url[*] : "DROPLOAD_CONSOLE_URL" => url },
    var.environment,
    { DROPLOAD_CONFIG = local.config_url },
  )
  source_folder = "${path.module}/../functions"

  # A function begins no file in the last third of its time, so a file has to fit in that third.
  job_threshold_mb = try(var.job.takes_files_over_mb, null)
  functions = merge(
    {
      ingest = { name = var.name, timeout = var.function.timeout_seconds, largest_mb = local.job_threshold_mb, instances = 2 }
    },
    {
      for entry in(var.load_on_upload ? ["on_upload"] : []) :
      entry => { name = "${var.name}-on-upload", timeout = 540, largest_mb = min(500, local.job_threshold_mb[*]...), instances = 5 }
    },
  )
}

data "archive_file" "source" {
  type             = "zip"
  output_file_mode = "0644"
  output_path      = "${path.root}/.terraform/${var.name}.zip"

  # A folder can only be zipped as it is, so with extra packages its files are given one by one.
  source_dir = length(var.extra_packages) == 0 ? local.source_folder : null
  excludes   = length(var.extra_packages) == 0 ? ["**/__pycache__/**", "**/.?*", "**/.?*/**"] : null

  dynamic "source" {
    for_each = length(var.extra_packages) == 0 ? [] : [for name in fileset(local.source_folder, "**") : name if !can(regex("(^|/)(\\.|__pycache__/)", name))]
    content {
      filename = source.value
      content = join("", concat(
        [file("${local.source_folder}/${source.value}")],
        [for package in var.extra_packages : "${package}\n" if source.value == "requirements.txt"],
      ))
    }
  }
}

resource "google_storage_bucket_object" "source" {
  bucket = google_storage_bucket.deploy.name
  name   = "source/${data.archive_file.source.output_sha256}.zip" # a new name is what makes the function rebuild
  source = data.archive_file.source.output_path
}

resource "google_project_iam_member" "builder" {
  for_each = toset(["roles/artifactregistry.writer", "roles/logging.logWriter"])

  project = var.project
  role    = each.key
  member  = local.builder.member
}

resource "google_project_iam_member" "builder_sources" {
  project = var.project
  role    = "roles/storage.objectViewer"
  member  = local.builder.member

  condition {
    title      = "Google's copies of function sources"
    expression = join(" || ", [for start in ["gcf-v2-sources-", "gcf-v2-uploads-", "run-sources-"] : "resource.name.startsWith(\"projects/_/buckets/${start}\")"])
  }
}

# A grant takes a while to work, and a build, a secret or a trigger that is refused fails the apply.
resource "time_sleep" "grants" {
  create_duration = var.load_on_upload ? "240s" : "120s"

  # It waits again only when one of these grants is new.
  triggers = {
    grants = sha256(jsonencode([
      for grant in concat(
        values(google_project_iam_member.builder),
        [google_project_iam_member.builder_sources],
        values(google_storage_bucket_iam_member.deploy_reader),
        values(google_secret_manager_secret_iam_member.runner),
        values(google_secret_manager_secret_iam_member.console),
        values(google_storage_bucket_iam_member.console),
        google_storage_bucket_iam_member.console_config,
        google_workload_identity_service_agent.iap,
        google_project_iam_member.event_agent,
        google_project_iam_member.event_publisher,
        google_project_iam_member.event_receiver,
      ) : grant.id
    ]))
  }
}

resource "google_cloudfunctions2_function" "function" {
  for_each = local.functions

  project  = var.project
  location = var.region
  name     = each.value.name

  build_config {
    runtime         = "python313"
    entry_point     = each.key
    service_account = local.builder.name

    # Builds a whole image, base included, which the job and the console can run too.
    on_deploy_update_policy {}

    source {
      storage_source {
        bucket = google_storage_bucket_object.source.bucket
        object = google_storage_bucket_object.source.name
      }
    }
  }

  service_config {
    service_account_email            = local.runner.email
    available_cpu                    = tostring(var.function.cpus)
    available_memory                 = "${var.function.memory_gib}Gi"
    timeout_seconds                  = each.value.timeout
    max_instance_count               = each.value.instances
    max_instance_request_concurrency = 1
    vpc_connector                    = var.vpc_connector

    environment_variables = merge(
      local.environment,
      { DROPLOAD_TIMEOUT_SECONDS = each.value.timeout, LOG_EXECUTION_ID = "true" },
      { for mb in each.value.largest_mb[*] : "DROPLOAD_LARGEST_FILE_MB" => mb },
      { for job in var.job[*] : "DROPLOAD_JOB" => local.job_path if each.key == "ingest" },
    )

    dynamic "secret_environment_variables" {
      for_each = local.secret_ids
      content {
        key        = secret_environment_variables.key
        project_id = var.project
        secret     = secret_environment_variables.value
        version    = "latest"
      }
    }
  }

  dynamic "event_trigger" {
    for_each = each.key == "on_upload" ? google_storage_bucket.drops[*].name : []
    content {
      event_type            = "google.cloud.storage.object.v1.finalized"
      trigger_region        = var.region
      retry_policy          = "RETRY_POLICY_RETRY" # an event that finds its table busy must come again
      service_account_email = local.caller.email

      event_filters {
        attribute = "bucket"
        value     = event_trigger.value
      }
    }
  }

  depends_on = [time_sleep.grants]

  lifecycle {
    precondition {
      condition     = each.key != "on_upload" || !local.on_s3
      error_message = "load_on_upload needs a gs:// bucket."
    }
  }
}

# The job and the console run the image that was built for the function, so they never differ in code.
data "google_cloud_run_v2_service" "ingest" {
  count = max(local.jobs, local.consoles)

  project  = var.project
  location = var.region
  name     = google_cloudfunctions2_function.function["ingest"].name

  depends_on = [google_cloudfunctions2_function.function]
}

locals {
  image = one(data.google_cloud_run_v2_service.ingest[*].template[0].containers[0].image)
}

resource "google_cloud_run_v2_service_iam_member" "caller" {
  for_each = local.functions

  project  = var.project
  location = var.region
  name     = google_cloudfunctions2_function.function[each.key].name
  role     = "roles/run.invoker"
  member   = local.caller.member
}
