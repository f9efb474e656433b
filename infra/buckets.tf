locals {
  own_folders = [for folder in ["Failed/", "Uploaded/", "_dropload/"] : "${local.prefix}${folder}"]
  bucket_path = "projects/_/buckets/${local.bucket_name}"
}

resource "google_storage_bucket" "drops" {
  count = local.on_s3 ? 0 : 1

  project                     = var.project
  name                        = local.bucket_name
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = false

  # A file that is overwritten before a run sees it is still loaded.
  versioning {
    enabled = true
  }

  # Versions already undo a delete. Soft delete would bill every staged and moved file for a week more.
  soft_delete_policy {
    retention_duration_seconds = 0
  }

  # Every rule names its folders: elsewhere, an old version may be a drop that is still to be loaded.
  lifecycle_rule {
    condition {
      matches_prefix             = concat(local.own_folders, ["gcloud/tmp/parallel_composite_uploads/"])
      with_state                 = "ARCHIVED"
      days_since_noncurrent_time = 7
    }
    action {
      type = "Delete"
    }
  }

  dynamic "lifecycle_rule" {
    for_each = var.keep_uploaded_days[*]
    content {
      condition {
        matches_prefix = ["${local.prefix}Uploaded/"]
        age            = lifecycle_rule.value
      }
      action {
        type = "Delete"
      }
    }
  }

  depends_on = [google_project_service.api]
}

resource "google_storage_bucket_iam_member" "runner" {
  # The second role adds storage.buckets.get, for BigQuery's loads and to see that versioning is on.
  for_each = toset(local.on_s3 ? [] : ["roles/storage.objectUser", "roles/storage.legacyBucketReader"])

  bucket = google_storage_bucket.drops[0].name
  role   = each.key
  member = local.runner.member
}

resource "google_storage_bucket_iam_member" "uploader" {
  for_each = local.on_s3 ? [] : var.uploaders

  bucket = google_storage_bucket.drops[0].name
  role   = "roles/storage.objectUser" # objectCreator cannot send a name twice
  member = each.key

  condition {
    title = "Drops only"
    expression = format(
      "resource.name == %s || (%s)", # listing is a right on the bucket itself, and cp needs it
      jsonencode(local.bucket_path),
      join(" && ", concat(
        ["resource.name.startsWith(${jsonencode("${local.bucket_path}/objects/${local.prefix}")})"],
        [for folder in local.own_folders : "!resource.name.startsWith(${jsonencode("${local.bucket_path}/objects/${folder}")})"],
      )),
    )
  }
}

# `gcloud storage rsync` to the bucket's root reads its settings. This role shows no object and no name.
# With it, gcloud sends a file of 150 MiB or more in parts, to gcloud/tmp/ at the root; without it, in one piece.
# So nobody gets it who may not write there. Senders never may, since they could read each other's parts.
resource "google_storage_bucket_iam_member" "settings_reader" {
  for_each = local.on_s3 || local.prefix != "" ? [] : var.uploaders

  bucket = google_storage_bucket.drops[0].name
  role   = "roles/storage.bucketViewer"
  member = each.key
}

# The code and the config lie apart from the drops, where no uploader can reach them.
resource "google_storage_bucket" "deploy" {
  project                     = var.project
  name                        = "${var.project}-${var.name}-deploy"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"

  depends_on = [google_project_service.api]
}

resource "google_storage_bucket_iam_member" "deploy_reader" {
  for_each = toset(["runner", "builder"])

  bucket = google_storage_bucket.deploy.name
  role   = "roles/storage.objectViewer"
  member = google_service_account.account[each.key].member
}
