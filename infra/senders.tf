# Each sender gets a managed folder, whose own IAM policy covers listing as well as reading and writing.

locals {
  sender_folders = { for name, sender in var.senders : name => "${trim(coalesce(sender.folder, name), "/")}/" }
  sender_grants = merge([
    for name, sender in var.senders : { for member in sender.members : "${name} ${member}" => { sender = name, member = member } }
  ]...)

  # Patterns match in any letter case. Only the text before the first wildcard or date is sure to be in a name.
  patterns      = { for name, each in local.integrations : name => lower(each.file_name) if can(each.file_name) }
  pattern_heads = { for name, pattern in local.patterns : name => regex("^[^*?{\\[]*", pattern) }

  # The sender whose folder holds all of an integration's files, or "".
  owners = {
    for name, head in local.pattern_heads :
    name => join("", [for sender, folder in local.sender_folders : sender if startswith(head, lower(folder))])
  }
  reachable_from_outside = [
    for name, pattern in local.patterns : name
    if !contains(var.shared_integrations, name) && local.owners[name] == "" && anytrue([
      for folder in values(local.sender_folders) :
      startswith(lower(folder), local.pattern_heads[name]) && (strcontains(pattern, "**") || length(split("/", pattern)) >= length(split("/", folder)))
    ])
  ]

  # A file's name chooses its table there, so one sender could name another's.
  owners_of_file_named_tables = {
    for name, owner in local.owners : "${local.integration_places[name].project}.${local.integration_places[name].dataset}" => owner...
    if try(local.integrations[name].use_file_name_as_table, false)
  }
  contested_datasets = [for dataset, owners in local.owners_of_file_named_tables : dataset if length(distinct(owners)) > 1]
}

resource "google_storage_managed_folder" "sender" {
  for_each = local.sender_folders

  bucket        = local.bucket_name
  name          = "${local.prefix}${each.value}"
  force_destroy = true # This removes the folder's policy, and leaves its files.

  depends_on = [google_storage_bucket.drops]

  lifecycle {
    precondition {
      condition     = !local.on_s3
      error_message = "senders needs a gs:// bucket."
    }
    precondition {
      condition     = can(regex("^([A-Za-z0-9_-][A-Za-z0-9_.-]*/)+$", each.value))
      error_message = "The folder of ${each.key} must be a path of letters, digits, hyphens, underscores and dots, of which no part starts with a dot."
    }
    precondition {
      condition     = !can(regex("^(failed|uploaded|_dropload|gcloud)/", lower(each.value)))
      error_message = "Give ${each.key} another folder. Failed, Uploaded and _dropload are dropload's own, and gcloud holds the parts of large uploads."
    }
    precondition {
      condition     = length([for other in local.sender_folders : other if startswith(lower(each.value), lower(other))]) == 1
      error_message = "The folder of ${each.key} equals or lies in another sender's. Letter case does not tell them apart, since file_name ignores it."
    }
  }
}

resource "google_storage_managed_folder_iam_member" "sender" {
  for_each = local.sender_grants

  bucket         = google_storage_managed_folder.sender[each.value.sender].bucket
  managed_folder = google_storage_managed_folder.sender[each.value.sender].name
  role           = "roles/storage.objectUser"
  member         = each.value.member

  # No sender may write while an older config could still take its files for another's.
  depends_on = [google_storage_bucket_object.config]
}
