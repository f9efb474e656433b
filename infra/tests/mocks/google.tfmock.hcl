override_resource {
  target = google_service_account.account["runner"]
  values = {
    email  = "runner@acme.iam.gserviceaccount.com"
    member = "serviceAccount:runner@acme.iam.gserviceaccount.com"
    name   = "projects/acme/serviceAccounts/runner@acme.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.account["caller"]
  values = {
    email  = "caller@acme.iam.gserviceaccount.com"
    member = "serviceAccount:caller@acme.iam.gserviceaccount.com"
    name   = "projects/acme/serviceAccounts/caller@acme.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.account["builder"]
  values = {
    email  = "builder@acme.iam.gserviceaccount.com"
    member = "serviceAccount:builder@acme.iam.gserviceaccount.com"
    name   = "projects/acme/serviceAccounts/builder@acme.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.account["console"]
  values = {
    email  = "console@acme.iam.gserviceaccount.com"
    member = "serviceAccount:console@acme.iam.gserviceaccount.com"
    name   = "projects/acme/serviceAccounts/console@acme.iam.gserviceaccount.com"
  }
}

mock_resource "google_cloudfunctions2_function" {
  defaults = {
    service_config = { uri = "https://dropload.example" }
  }
}

mock_data "google_storage_project_service_account" {
  defaults = {
    member = "serviceAccount:service-1@gs-project-accounts.iam.gserviceaccount.com"
  }
}

mock_data "google_cloud_run_v2_service" {
  defaults = {
    template = [{ containers = [{ image = "images.example/dropload:1" }] }]
  }
}

mock_data "google_bigquery_dataset" {
  defaults = {
    location = "EU"
  }
}

mock_data "google_project" {
  defaults = {
    number = "1"
  }
}
