mock_provider "google" {
  source = "tests/mocks"
}

mock_provider "time" {}

variables {
  project      = "acme"
  region       = "europe-west1"
  alert_emails = ["ops@example.com"]
  console      = { viewers = ["group:data@example.com"], operators = ["user:ann@example.com"] }

  settings = {
    anonymize_key = "env:ANONYMIZE_KEY"
    mail          = { url = "env:SMTP_URL", from = "loads@example.com", user = "loads", password = "env:SMTP_PASSWORD" }
    alerts        = ["env:PAGER"]
    connections   = { mart = { url = "env:MART_URL" } }
  }
  integrations = {
    orders = { file_name = "orders*.csv", scheme = "id:INTEGER", pgp_key = "env:PGP_KEY" }
  }
}

run "the_first_plan_needs_no_value_that_is_yet_unknown" {
  command = plan

  variables {
    existing_datasets = ["dropload_work_europe_west1"]
  }

  assert {
    condition     = keys(google_bigquery_dataset_iam_member.console_existing_work) == ["dropload_work_europe_west1"]
    error_message = "Actions need a work dataset that exists already, too."
  }
}

run "with_operators" {
  assert {
    condition     = google_cloud_run_v2_service.console[0].iap_enabled && google_cloud_run_v2_service.console[0].invoker_iam_disabled != true && google_cloud_run_v2_service_iam_binding.console_invoker[0].members == toset(["serviceAccount:service-1@gcp-sa-iap.iam.gserviceaccount.com"])
    error_message = "Only the proxy may call the console."
  }

  assert {
    condition     = keys(google_iap_web_cloud_run_service_iam_member.console) == ["group:data@example.com", "user:ann@example.com"] && contains(keys(google_project_service.api), "iap")
    error_message = "The proxy must admit viewers and operators, and nobody else."
  }

  assert {
    condition = alltrue([
      for template in google_cloud_run_v2_service.console[0].template :
      template.service_account == "console@acme.iam.gserviceaccount.com" && template.scaling[0].min_instance_count == 0 && template.containers[0].image == "images.example/dropload:1" && !template.containers[0].resources[0].cpu_idle
    ])
    error_message = "The console must run the function's image under its own account, keep its CPU for actions, and scale to zero."
  }

  assert {
    condition = { for env in google_cloud_run_v2_service.console[0].template[0].containers[0].env : env.name => env.value if length(env.value_source) == 0 } == {
      DROPLOAD_CONFIG            = "gs://acme-dropload-deploy/config/dropload.json"
      DROPLOAD_CONSOLE_AUDIENCE  = "/projects/1/locations/europe-west1/services/dropload-console"
      DROPLOAD_CONSOLE_OPERATORS = "user:ann@example.com"
      DROPLOAD_CONSOLE_URL       = "https://dropload-console-1.europe-west1.run.app"
      DROPLOAD_CONSOLE_VIEWERS   = "group:data@example.com"
    }
    error_message = "The console must know its audience and its people, and no secret may be a plain variable."
  }

  assert {
    condition     = output.console == "https://dropload-console-1.europe-west1.run.app" && google_cloudfunctions2_function.function["ingest"].service_config[0].environment_variables.DROPLOAD_CONSOLE_URL == output.console
    error_message = "The function's emails must link to the console."
  }

  assert {
    condition     = keys(google_secret_manager_secret_iam_member.console) == ["ANONYMIZE_KEY", "DROPLOAD_CONSOLE_SECRET", "PAGER", "PGP_KEY", "SMTP_PASSWORD", "SMTP_URL"] && !contains(keys(google_secret_manager_secret_iam_member.runner), "DROPLOAD_CONSOLE_SECRET")
    error_message = "The console needs every secret but those of connections, and its signing key is its own."
  }

  assert {
    condition = toset([
      for grant in concat(values(google_storage_bucket_iam_member.console), values(google_bigquery_dataset_iam_member.console), values(google_project_iam_member.console)) : grant.role
    ]) == toset(["roles/storage.objectUser", "roles/storage.legacyBucketReader", "roles/bigquery.dataEditor", "roles/bigquery.jobUser", "roles/bigquery.resourceViewer"])
    error_message = "Actions need the rights to load files, and no others."
  }

  assert {
    condition     = contains(google_bigquery_dataset.work["dropload_work_europe_west1"].access[*].user_by_email, "console@acme.iam.gserviceaccount.com") && google_storage_bucket_iam_member.console_config[0].bucket == "acme-dropload-deploy"
    error_message = "The console must read the config and use the work dataset."
  }
}

run "with_viewers_only" {
  variables {
    console = { viewers = ["domain:example.com"] }
  }

  assert {
    condition = toset([
      for grant in concat(values(google_storage_bucket_iam_member.console), values(google_bigquery_dataset_iam_member.console), values(google_project_iam_member.console)) : grant.role
    ]) == toset(["roles/storage.objectViewer", "roles/storage.legacyBucketReader", "roles/bigquery.dataViewer", "roles/bigquery.jobUser"])
    error_message = "A console in which nobody can act may only read."
  }

  assert {
    condition     = !contains(google_bigquery_dataset.work["dropload_work_europe_west1"].access[*].user_by_email, "console@acme.iam.gserviceaccount.com")
    error_message = "It must not see the work dataset's unprotected rows."
  }

  assert {
    condition     = keys(google_secret_manager_secret_iam_member.console) == ["ANONYMIZE_KEY", "DROPLOAD_CONSOLE_SECRET", "SMTP_URL"]
    error_message = "It may have only the secrets without which the config cannot be read."
  }
}

run "off_unless_asked_for" {
  command = plan

  variables {
    console = null
  }

  assert {
    condition     = output.console == null && length(google_cloud_run_v2_service.console) == 0 && keys(google_service_account.account) == ["builder", "caller", "runner"] && !contains(keys(google_project_service.api), "iap") && !contains(keys(local.environment), "DROPLOAD_CONSOLE_URL")
    error_message = "Without `console` there must be no service, account or link."
  }
}

run "a_group_cannot_operate" {
  command = plan

  variables {
    console = { operators = ["group:data@example.com"] }
  }

  expect_failures = [var.console]
}

run "the_public_cannot_view" {
  command = plan

  variables {
    console = { viewers = ["allAuthenticatedUsers"] }
  }

  expect_failures = [var.console]
}

run "somebody_must_be_named" {
  command = plan

  variables {
    console = {}
  }

  expect_failures = [var.console]
}
