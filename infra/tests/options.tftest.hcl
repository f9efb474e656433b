mock_provider "google" {
  source = "tests/mocks"
}

mock_provider "time" {}

variables {
  project            = "acme"
  region             = "europe-west1"
  alert_emails       = ["ops@example.com"]
  config_file        = "tests/full/dropload.json"
  load_on_upload     = true
  job                = { tasks = 8 }
  keep_uploaded_days = 30
  existing_datasets  = ["finance"]
  work_dataset_users = ["group:data@example.com"]
  secret_values      = { MART_URL = "postgresql://mart", UNUSED = "x" }
}

run "config" {
  assert {
    condition     = google_storage_bucket_object.config.content == replace(trimspace(file("tests/full/dropload.json")), "warehouse.duckdb", "bigquery://acme/dropload")
    error_message = "Nothing but the local warehouse may change in the config, not even the order of its keys."
  }

  assert {
    condition     = [for file in google_storage_bucket_object.sql : file.name] == ["config/queries/tickets.sql", "config/sql/procedures/tidy.sql"]
    error_message = "The SQL files must be deployed beside the config."
  }

  assert {
    condition     = keys(google_bigquery_dataset.dataset) == ["acme.dropload", "acme.support"]
    error_message = "Only this project's new datasets may be created."
  }

  assert {
    condition     = { for name, work in google_bigquery_dataset.work : name => work.location } == { dropload_work_eu = "EU", dropload_work_europe_west1 = "europe-west1" }
    error_message = "Each location of a dataset needs one work dataset, under the name that dropload looks for."
  }

  assert {
    condition = alltrue([
      for work in google_bigquery_dataset.work : work.default_table_expiration_ms == 604800000 && toset([
        for entry in work.access : "${entry.role} ${coalesce(entry.special_group, entry.user_by_email, entry.group_by_email)}"
      ]) == toset(["OWNER projectOwners", "WRITER runner@acme.iam.gserviceaccount.com", "WRITER data@example.com"])
    ])
    error_message = "A work dataset's tables must expire, and it must admit nobody else."
  }

  assert {
    condition     = keys(google_bigquery_dataset_iam_member.runner) == ["acme.dropload", "acme.finance", "acme.support", "partner.inbound"]
    error_message = "Every dataset needs a grant, also one that a layout names in another project."
  }

  assert {
    condition     = keys(google_secret_manager_secret_iam_member.runner) == ["ANONYMIZE_KEY", "MART_URL", "PAGER", "PGP_KEY", "PGP_PASSPHRASE", "TEAM_CHAT"] && keys(google_secret_manager_secret.given) == ["MART_URL"]
    error_message = "Every secret needs a grant, and only those given a value are created."
  }

  assert {
    condition     = toset(flatten([for rule in google_storage_bucket.drops[0].lifecycle_rule : one(rule.condition).matches_prefix if one(rule.condition).with_state != "ARCHIVED"])) == toset(["in/Uploaded/"])
    error_message = "Of live objects, only loaded files may expire."
  }
}

run "trigger_and_job" {
  assert {
    condition     = google_cloudfunctions2_function.function["on_upload"].event_trigger[0].retry_policy == "RETRY_POLICY_RETRY" && one(google_cloudfunctions2_function.function["on_upload"].event_trigger[0].event_filters).value == "acme-drops" && google_cloudfunctions2_function.function["on_upload"].service_config[0].timeout_seconds <= 540
    error_message = "The trigger must watch the bucket, retry, and keep to an event's time limit."
  }

  assert {
    condition     = length(google_cloudfunctions2_function.function["ingest"].event_trigger) == 0 && google_cloudfunctions2_function.function["ingest"].service_config[0].environment_variables.DROPLOAD_LARGEST_FILE_MB == "2000"
    error_message = "The function must leave large files to the job."
  }

  assert {
    condition     = google_cloud_run_v2_job.job[0].template[0].task_count == 8 && google_cloud_run_v2_job.job[0].template[0].template[0].containers[0].image == "images.example/dropload:1"
    error_message = "The job must run the function's image."
  }

  assert {
    condition     = toset([for each in google_cloud_run_v2_job.job[0].template[0].template[0].containers[0].env : each.name]) == toset(["ANONYMIZE_KEY", "DROPLOAD_CONFIG", "DROPLOAD_TIMEOUT_SECONDS", "MART_URL", "PAGER", "PGP_KEY", "PGP_PASSPHRASE", "TEAM_CHAT"])
    error_message = "The job needs the config and its secrets, and no limit on size."
  }

  assert {
    condition     = endswith(google_monitoring_alert_policy.job_failed[0].conditions[0].condition_threshold[0].filter, "job_name=\"dropload-job\" AND metric.labels.result=\"failed\"")
    error_message = "The job needs its own alert, which keeps quiet while it is idle."
  }

  assert {
    condition     = startswith(google_monitoring_alert_policy.unheard.conditions[0].condition_matched_log[0].filter, "(resource.labels.service_name=\"dropload\" OR resource.labels.service_name=\"dropload-on-upload\" OR resource.labels.job_name=\"dropload-job\")")
    error_message = "A failure must be heard wherever the file was read."
  }

  assert {
    condition     = length(google_cloud_scheduler_job.job) == 0 && google_cloudfunctions2_function.function["ingest"].service_config[0].environment_variables.DROPLOAD_JOB == "projects/acme/locations/europe-west1/jobs/${google_cloud_run_v2_job.job[0].name}" && !contains(keys(google_cloudfunctions2_function.function["on_upload"].service_config[0].environment_variables), "DROPLOAD_JOB")
    error_message = "Only the scheduled function may start the job."
  }

  assert {
    condition     = [for grant in google_cloud_run_v2_job_iam_member.runner : grant.role if grant.member == google_project_iam_member.runner.member] == ["roles/run.invoker", "roles/run.viewer"]
    error_message = "The function must be able to see and to start the job."
  }

  assert {
    condition     = google_workload_identity_service_agent.eventarc[0].parent == "projects/1/locations/global/serviceProducers/eventarc.googleapis.com" && google_project_iam_member.event_agent[0].member == "serviceAccount:service-1@gcp-sa-eventarc.iam.gserviceaccount.com" && time_sleep.grants.create_duration == "240s"
    error_message = "Eventarc's agent must exist, and have had its role for some minutes, before the first trigger."
  }
}

run "a_job_with_a_schedule" {
  command = plan

  variables {
    job = { schedule = "30 * * * *", cpus = 8, memory_gib = 32 }
  }

  assert {
    condition     = google_cloud_scheduler_job.job[0].http_target[0].uri == "https://run.googleapis.com/v2/projects/acme/locations/europe-west1/jobs/dropload-job:run" && length(google_cloud_run_v2_job_iam_member.caller) == 1
    error_message = "A schedule that is asked for must start the job."
  }
}
