mock_provider "google" {
  source = "tests/mocks"
}

mock_provider "time" {}

variables {
  project      = "acme"
  region       = "europe-west1"
  alert_emails = ["ops@example.com"]
  senders = {
    north = { members = ["user:n@example.com", "group:all@example.com"] }
    south = { members = ["group:all@example.com"], folder = "/partners/South/" }
  }
  integrations = {
    north  = { file_name = "NORTH/**/*.csv", scheme = "id:INTEGER", use_file_name_as_table = true }
    south  = { file_name = "partners/south/*.csv", scheme = "id:INTEGER", use_file_name_as_table = true, dataset = "south" }
    top    = { file_name = "*.csv", scheme = "id:INTEGER" }
    above  = { file_name = "partners/*.csv", scheme = "id:INTEGER" }
    beside = { file_name = "northern/**", scheme = "id:INTEGER" }
  }
}

run "folders_and_upload_lines" {
  command = plan

  variables {
    settings = { bucket = "gs://acme-drops/in" }
  }

  assert {
    condition     = [for grant in google_storage_managed_folder_iam_member.sender : "${grant.managed_folder} ${grant.member}"] == ["in/north/ group:all@example.com", "in/north/ user:n@example.com", "in/partners/South/ group:all@example.com"]
    error_message = "Each member must get its sender's folder."
  }

  assert {
    condition     = output.senders == { north = "gcloud storage cp YOUR_FILE.csv gs://acme-drops/in/north/YOUR_FILE.csv", south = "gcloud storage cp YOUR_FILE.csv gs://acme-drops/in/partners/South/YOUR_FILE.csv" }
    error_message = "Each sender needs its own upload line."
  }

  assert {
    condition     = length(google_storage_bucket_iam_member.settings_reader) == 0
    error_message = "With the bucket's settings, gcloud would send a large file's parts outside the sender's folder."
  }
}

run "an_integration_that_all_may_feed" {
  command = plan

  variables {
    integrations = {
      a = { scheme = "id:INTEGER", file_name = "**/orders.csv" }
    }
    shared_integrations = ["a"]
  }

  assert {
    condition     = jsondecode(google_storage_bucket_object.config.content).integrations.a.file_name == "**/orders.csv"
    error_message = "A shared integration must be deployed."
  }
}

run "a_pattern_for_any_folder" {
  command = plan

  variables {
    integrations = {
      a = { scheme = "id:INTEGER", file_name = "*/orders.csv" }
    }
  }

  expect_failures = [google_storage_bucket_object.config]
}

run "a_pattern_for_any_depth" {
  command = plan

  variables {
    integrations = {
      a = { scheme = "id:INTEGER", file_name = "**orders.csv" }
    }
  }

  expect_failures = [google_storage_bucket_object.config]
}

run "a_pattern_for_the_parent_folder" {
  command = plan

  variables {
    integrations = {
      a = { scheme = "id:INTEGER", file_name = "Partners/[rs]outh/orders.csv" }
    }
  }

  expect_failures = [google_storage_bucket_object.config]
}

run "a_date_that_could_be_a_senders_folder" {
  command = plan

  variables {
    senders = {
      north = { members = ["user:n@example.com"], folder = "202608" }
    }
    integrations = {
      a = { scheme = "id:INTEGER", file_name = "{yyyyMM}/orders.csv" }
    }
  }

  expect_failures = [google_storage_bucket_object.config]
}

run "a_pattern_from_a_layout" {
  command = plan

  variables {
    settings = { layouts = { any = { file_name = "n*/orders.csv" } } }
    integrations = {
      a = { scheme = "id:INTEGER", layout = "any" }
    }
  }

  expect_failures = [google_storage_bucket_object.config]
}

run "file_named_tables_in_one_dataset" {
  command = plan

  variables {
    integrations = {
      a = { scheme = "id:INTEGER", file_name = "north/*.csv", use_file_name_as_table = true }
      b = { scheme = "id:INTEGER", file_name = "partners/South/*.csv", use_file_name_as_table = true }
    }
  }

  expect_failures = [google_storage_bucket_object.config]
}

run "a_folder_in_another" {
  command = plan

  variables {
    senders = {
      north = { members = ["user:n@example.com"] }
      other = { members = ["user:o@example.com"], folder = "north/east" }
    }
  }

  expect_failures = [google_storage_managed_folder.sender]
}

run "folders_that_differ_in_case" {
  command = plan

  variables {
    senders = {
      north = { members = ["user:n@example.com"] }
      other = { members = ["user:o@example.com"], folder = "North" }
    }
  }

  expect_failures = [google_storage_managed_folder.sender]
}

run "the_archive_as_a_folder" {
  command = plan

  variables {
    senders = {
      north = { members = ["user:n@example.com"] }
      other = { members = ["user:o@example.com"], folder = "Uploaded/north" }
    }
  }

  expect_failures = [google_storage_managed_folder.sender]
}

run "dots_as_a_folder" {
  command = plan

  variables {
    senders = {
      north = { members = ["user:n@example.com"] }
      other = { members = ["user:o@example.com"], folder = "a/../north" }
    }
  }

  expect_failures = [google_storage_managed_folder.sender]
}

run "the_whole_bucket_as_a_folder" {
  command = plan

  variables {
    senders = {
      north = { members = ["user:n@example.com"] }
      other = { members = ["user:o@example.com"], folder = "/" }
    }
  }

  expect_failures = [google_storage_managed_folder.sender]
}

run "a_sender_who_is_an_uploader" {
  command = plan

  variables {
    uploaders = ["user:n@example.com"]
  }

  expect_failures = [var.senders]
}

run "senders_on_s3" {
  command = plan

  variables {
    settings = { bucket = "s3://partner/out" }
  }

  expect_failures = [google_storage_managed_folder.sender]
}
