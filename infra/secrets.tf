locals {
  secret_reference = "\"env:([A-Za-z_][A-Za-z0-9_]*)\""

  secret_names = setsubtract(
    concat(
      flatten(regexall(local.secret_reference, local.config_text)),
      local.on_s3 ? ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"] : [],
    ),
    keys(var.environment),
  )
  secret_ids    = { for name in local.secret_names : name => "${var.name}-${name}" }
  given_secrets = setintersection(local.secret_names, nonsensitive(keys(var.secret_values)))
}

resource "google_secret_manager_secret" "given" {
  for_each = local.given_secrets

  project   = var.project
  secret_id = local.secret_ids[each.key]

  replication {
    auto {}
  }

  depends_on = [google_project_service.api]
}

resource "google_secret_manager_secret_version" "given" {
  for_each = local.given_secrets

  secret      = google_secret_manager_secret.given[each.key].id
  secret_data = var.secret_values[each.key]

  lifecycle {
    create_before_destroy = true
  }
}

resource "google_secret_manager_secret_iam_member" "runner" {
  for_each = local.secret_ids

  project   = var.project
  secret_id = each.value
  role      = "roles/secretmanager.secretAccessor"
  member    = local.runner.member

  depends_on = [google_secret_manager_secret_version.given]
}
