locals {
  # Google answers 411 to a POST without a length, so it has an empty body.
  doctor_command = "curl -d \"\" -H \"Authorization: Bearer $(gcloud auth print-identity-token)\" ${local.function_url}/doctor"
  drop_area      = "${trimsuffix(local.places.bucket, "/")}/"
}

output "try_it" {
  description = "Drop a file. `gsutil cp` works too."
  value       = "${local.on_s3 ? "aws s3" : "gcloud storage"} cp YOUR_FILE.csv ${local.drop_area}"
}

output "senders" {
  description = "The line with which each sender drops a file. Keep the file's name in the destination, or cp lists a prefix outside the folder."
  value       = { for name, folder in local.sender_folders : name => "gcloud storage cp YOUR_FILE.csv ${local.drop_area}${folder}YOUR_FILE.csv" }
}

output "run_now" {
  description = "Start a run without waiting for the schedule."
  value       = "gcloud scheduler jobs run ${google_cloud_scheduler_job.function["scheduled"].name} --project ${var.project} --location ${var.region}"
}

output "doctor" {
  description = "Have the function try its bucket, warehouse and mail."
  value       = local.doctor_command
}

output "doctor_full" {
  description = "Also have it load real files into scratch tables and compare the rows. This takes several minutes."
  value       = "${local.doctor_command}/full"
}

output "config" {
  description = "The deployed config, for `dropload -c` or DROPLOAD_CONFIG."
  value       = local.config_url
}

output "bucket" {
  description = "Where files are dropped."
  value       = local.places.bucket
}

output "warehouse" {
  description = "Where the tables are."
  value       = local.places.warehouse
}

output "service_account" {
  description = "The account that loads the files. Grant it whatever else your SQL reads."
  value       = local.runner.email
}

output "secrets" {
  description = "The Secret Manager secret behind each `env:NAME`."
  value       = local.secret_ids
}
