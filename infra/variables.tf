variable "project" {
  description = "The Google Cloud project to deploy into."
  type        = string
}

variable "region" {
  description = "Where the function, the buckets and the datasets live, such as europe-west1."
  type        = string
}

variable "name" {
  description = "Names every resource, so that one project can hold several deployments."
  type        = string
  default     = "dropload"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{1,20}[a-z0-9]$", var.name))
    error_message = "Use 3 to 22 lower-case letters, digits and hyphens, starting with a letter."
  }
}

variable "config_file" {
  description = "The path of a dropload.json. Set this or `integrations`."
  type        = string
  default     = null

  validation {
    condition     = (var.config_file == null) != (var.integrations == null)
    error_message = "Set either config_file or integrations."
  }
}

variable "integrations" {
  description = "The config's `integrations`, as a Terraform object. Terraform puts an object's keys in alphabetical order."
  type        = any
  default     = null
}

variable "settings" {
  description = "The config's other settings, such as `mail`, beside `integrations`. Paths start at the root module."
  type        = any
  default     = {}

  validation {
    condition     = var.config_file == null || length(var.settings) == 0
    error_message = "With config_file, put the settings in that file."
  }
}

variable "alert_emails" {
  description = "Who hears when dropload itself stops succeeding, and of each failure that the config tells nobody about. Google sends these alerts, so they need no mail server."
  type        = set(string)

  validation {
    condition     = length(var.alert_emails) > 0
    error_message = "Name at least one address: a function that has stopped cannot tell anyone."
  }
}

variable "alert_after_hours" {
  description = "How long without a successful run before the alert. Keep it above the gap in `schedule`."
  type        = number
  default     = 3

  validation {
    condition     = contains(range(1, 25), var.alert_after_hours)
    error_message = "Use a whole number from 1 to 24."
  }
}

variable "uploaders" {
  description = "IAM members who may drop files anywhere, such as user:ann@example.com. They can see and change all waiting files, senders' too, but cannot read or write Uploaded/, Failed/ or the state."
  type        = set(string)
  default     = []

  validation {
    condition     = length(setintersection(var.uploaders, ["allUsers", "allAuthenticatedUsers"])) == 0
    error_message = "The bucket is private: name each user, group or service account."
  }
}

variable "senders" {
  description = "Senders who must not see each other, by name. The members of each can list, read and write only in its folder, which by default has its name."
  type        = map(object({ members = set(string), folder = optional(string) }))
  default     = {}

  validation {
    condition     = alltrue([for sender in var.senders : length(setintersection(sender.members, setunion(var.uploaders, ["allUsers", "allAuthenticatedUsers"]))) == 0])
    error_message = "Name each user, group or service account, and none that is in uploaders, who can reach every folder."
  }
}

variable "shared_integrations" {
  description = "Integrations that any sender may feed, such as one with the file_name */orders.csv."
  type        = set(string)
  default     = []
}

variable "extra_packages" {
  description = "More Python packages for the function, the job and the console, such as a database driver: [\"pymysql==1.2.4\"]."
  type        = list(string)
  default     = []

  validation {
    condition     = alltrue([for package in var.extra_packages : can(regex("^[A-Za-z0-9][\\w.-]*(\\[[\\w,.-]+\\])? *([=<>!~][\\w.,*+=<>!~ ]+)?$", package))])
    error_message = "Give each package as a name with its version, such as pymysql==1.2.4."
  }
}

variable "secret_values" {
  description = "Values for the config's `env:NAME`s, by NAME. They are stored in Secret Manager, and in Terraform's state. A NAME left out must already be the secret <name>-NAME."
  type        = map(string)
  default     = {}
  sensitive   = true
}

variable "environment" {
  description = "Plain environment variables, such as AWS_DEFAULT_REGION. An `env:NAME` that is set here needs no secret."
  type        = map(string)
  default     = {}
}

variable "existing_datasets" {
  description = "Datasets of the warehouse's project that exist already. They, and those of other projects, get a grant and nothing else."
  type        = set(string)
  default     = []
}

variable "work_dataset_users" {
  description = "Who runs `retry`, `undo` and `reload`, as user:, group: or serviceAccount: members. They may use the private work datasets, where rows lie without their policy tags and row access policies."
  type        = set(string)
  default     = []

  validation {
    condition     = alltrue([for member in var.work_dataset_users : can(regex("^(user|group|serviceAccount):[^:@]+@[^:@]+$", member))])
    error_message = "Each of work_dataset_users is an email address after user:, group: or serviceAccount:."
  }
}

variable "schedule" {
  description = "When the function runs: five cron fields, in UTC."
  type        = string
  default     = "0 * * * *"

  validation {
    condition     = can(regex(local.cron, var.schedule))
    error_message = "Cloud Scheduler takes five cron fields, such as \"0 * * * *\"."
  }
}

locals {
  cron = "^([0-9*,/-]+ ){3}[0-9A-Za-z*,/-]+ [0-9A-Za-z*,/-]+$"

  # What Cloud Run allows for each number of CPUs, less what is too small for dropload.
  memory_gib = {
    1 = { least = 1, most = 4 }
    2 = { least = 1, most = 8 }
    4 = { least = 2, most = 16 }
    6 = { least = 4, most = 24 }
    8 = { least = 4, most = 32 }
  }
  sizes_allowed = "The pairs of cpus and memory_gib are: ${join("; ", [for cpus, gib in local.memory_gib : "${cpus} with ${gib.least} to ${gib.most}"])}."
}

variable "function" {
  description = "The size of the function."
  type = object({
    cpus            = optional(number, 2)
    memory_gib      = optional(number, 2)
    timeout_seconds = optional(number, 1800)
  })
  default = {}

  validation {
    condition     = var.function.timeout_seconds >= 60 && var.function.timeout_seconds <= 1800
    error_message = "timeout_seconds is from 60 to 1800, the longest that Cloud Scheduler waits."
  }

  validation {
    condition     = try(var.function.memory_gib >= local.memory_gib[var.function.cpus].least && var.function.memory_gib <= local.memory_gib[var.function.cpus].most, false)
    error_message = local.sizes_allowed
  }
}

variable "load_on_upload" {
  description = "Also load each file as it arrives, through a second function."
  type        = bool
  default     = false
}

variable "job" {
  description = "A Cloud Run job whose tasks share the files out. The function starts it for files over `takes_files_over_mb`, and for what it had no time for. With a `schedule` it also runs, and is billed, when idle."
  type = object({
    tasks               = optional(number, 4)
    cpus                = optional(number, 4)
    memory_gib          = optional(number, 4)
    timeout_seconds     = optional(number, 21600)
    schedule            = optional(string)
    takes_files_over_mb = optional(number, 2000)
  })
  default = null

  validation {
    condition     = alltrue([for job in var.job[*] : try(job.memory_gib >= local.memory_gib[job.cpus].least && job.memory_gib <= local.memory_gib[job.cpus].most, false)])
    error_message = local.sizes_allowed
  }

  validation {
    condition     = alltrue([for job in var.job[*] : job.tasks >= 1 && job.tasks <= 10000 && floor(job.tasks) == job.tasks && job.timeout_seconds >= 60 && job.timeout_seconds <= 168 * 3600 && job.takes_files_over_mb > 0])
    error_message = "tasks is a whole number from 1 to 10000, timeout_seconds is from 60 to 604800, and takes_files_over_mb is above 0."
  }

  validation {
    condition     = try(var.job.schedule, null) == null || can(regex(local.cron, var.job.schedule))
    error_message = "Cloud Scheduler takes five cron fields, such as \"30 * * * *\"."
  }
}

variable "console" {
  description = "Deploy the console behind Identity-Aware Proxy. `viewers` may look. `operators` may also act, as by retrying a file or undoing a load. Both are IAM members, such as user:ann@example.com."
  type = object({
    viewers   = optional(set(string), [])
    operators = optional(set(string), [])
  })
  default = null

  validation {
    condition     = alltrue([for console in var.console[*] : length(console.viewers) + length(console.operators) > 0])
    error_message = "Name at least one viewer or operator, or leave console out."
  }

  validation {
    condition     = alltrue([for member in try(var.console.operators, []) : can(regex("^user:[^\\s:,@]+@[^\\s:,@]+$", member))])
    error_message = "Name each operator as a user, such as user:ann@example.com. The proxy does not tell the console which groups a person is in."
  }

  validation {
    condition     = alltrue([for member in try(var.console.viewers, []) : can(regex("^((user|group|serviceAccount):[^\\s:,@]+@|domain:)[^\\s:,@]+$", member))])
    error_message = "The console is private: name each viewer after user:, group:, serviceAccount: or domain:."
  }
}

variable "keep_uploaded_days" {
  description = "Delete files from Uploaded/ after this many days. By default they are kept, which `undo` and `reload` need. Failed/ and unloaded drops never expire."
  type        = number
  default     = null

  validation {
    condition     = coalesce(var.keep_uploaded_days, 1) >= 1
    error_message = "Keep files for a day or more."
  }
}

variable "vpc_connector" {
  description = "A Serverless VPC Access connector's full name, for databases or a mail server on a private network."
  type        = string
  default     = null
}
