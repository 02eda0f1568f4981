# Runs the agent on every Linux client, from the self-contained tarball.
# It needs the raw_exec driver, and a Nomad client that runs as root.
# This file is for Nomad 1.6 to 1.9. `npm run generate` writes it.
#
# deploy.sh runs this job and the controller's, with their policies and certificates. To run it by hand:
#
#   nomad var put nomad/jobs/allocgc NOMAD_TOKEN=…     (with ACLs; NOMAD_CACERT and the like go there too)
#   nomad job run -var tarball=https://…/allocgc-0.1.0-linux-x64.tar.gz deploy/nomad/before-1.10/allocgc.nomad.hcl
#
# Add -var reporter=nomad to join the fleet, and -var identity=true to use the workload identity in place of a token.
# deploy.sh sets both. docs/nomad.md compares the token and the identity.

variable "tarball" {
  type        = string
  description = "The URL of the tarball that `npm run package` builds."
}

variable "address" {
  type        = string
  default     = "http://127.0.0.1:4646"
  description = "The address of Nomad's API. Prefer a server: an agent that uses the local client cannot work while that client is down."
}

variable "mode" {
  type    = string
  default = "report"
}

variable "reporter" {
  type        = string
  default     = ""
  description = "Set it to nomad to report to Nomad's Variables. If it is empty, the agent's own settings decide."
}

variable "fleet_namespace" {
  type        = string
  default     = "default"
  description = "The Nomad namespace of the fleet's Variables."
}

variable "identity" {
  type        = bool
  default     = false
  description = "Use the workload identity, unless the job's variable has a token. It replaces a token in /etc/allocgc."
}

variable "revision" {
  type        = string
  default     = ""
  description = "Any text. A new value replaces the allocations, so that they read the job's variables again."
}

job "allocgc" {
  type        = "system"
  datacenters = ["*"]
  node_pool   = "all"
  priority    = 90

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  group "agent" {
    # Leaks often follow an outage, so the agent keeps running while its client is disconnected.
    # Its workload identity is valid for as long: the servers refuse that of a lost allocation.
    max_client_disconnect = "24h"

    restart {
      mode     = "delay"
      attempts = 5
      delay    = "10s"
      interval = "1m"
    }

    task "agent" {
      driver       = "raw_exec"
      kill_timeout = "15s"

      meta {
        revision = var.revision
      }

      artifact {
        source = var.tarball
      }

      config {
        command = "local/allocgc/allocgc"
        args    = ["run", "--mode", var.mode]
      }

      # This is not the Task API's socket, which dies with the client.
      env {
        NOMAD_ADDR              = var.address
        ALLOCGC_FLEET_NAMESPACE = var.fleet_namespace
      }

      identity {
        file = var.identity
      }

      # deploy.sh writes the group's variable. The job's variable is yours, and its items override all other variables.
      template {
        destination = "secrets/agent.env"
        perms       = "600"
        env         = true
        data        = <<-EOT
          {{ $identity := ${var.identity} }}
          {{ with "${var.reporter}" }}ALLOCGC_REPORTER={{ . | toJSON }}{{ end }}
          {{ if nomadVarExists "nomad/jobs/allocgc/agent" }}{{ with nomadVar "nomad/jobs/allocgc/agent" }}{{ range .Tuples }}
          {{ .K }}={{ if regexMatch "(CERT|KEY)$" .K }}{{ printf "%s/%s.pem" (env "NOMAD_SECRETS_DIR") .K | toJSON }}{{ else }}{{ .V | toJSON }}{{ end }}
          {{ end }}{{ end }}{{ end }}
          {{ if nomadVarExists "nomad/jobs/allocgc" }}{{ with nomadVar "nomad/jobs/allocgc" }}{{ range .Tuples }}
          {{ .K }}={{ .V | toJSON }}{{ if eq .K "NOMAD_TOKEN" "ALLOCGC_NOMAD_TOKEN_FILE" }}{{ $identity = false }}{{ end }}
          {{ end }}{{ end }}{{ end }}
          {{ if $identity }}ALLOCGC_NOMAD_TOKEN_FILE={{ printf "%s/nomad_token" (env "NOMAD_SECRETS_DIR") | toJSON }}{{ end }}
        EOT
      }

      dynamic "template" {
        for_each = ["NOMAD_CACERT", "NOMAD_CLIENT_CERT", "NOMAD_CLIENT_KEY"]

        content {
          destination = "secrets/${template.value}.pem"
          perms       = "600"
          data        = <<-EOT
            {{ if nomadVarExists "nomad/jobs/allocgc/agent" }}{{ with nomadVar "nomad/jobs/allocgc/agent" }}{{ range .Tuples }}
            {{- if eq .K "${template.value}" }}{{ .V }}{{ end }}
            {{- end }}{{ end }}{{ end }}
          EOT
        }
      }

      resources {
        cpu    = 100
        memory = 256
      }
    }
  }
}
