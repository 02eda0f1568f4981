# Runs the agent on every Linux client, from the self-contained tarball.
# It needs the raw_exec driver, and a Nomad client that runs as root.
# This file is for Nomad 1.10.2 and later. For 1.6 to 1.9, use the file of this name in the folder before-1.10.
#
#   nomad var put nomad/jobs/allocgc NOMAD_TOKEN=…     (with ACLs; NOMAD_CACERT and the like go there too)
#   nomad job run -var tarball=https://…/allocgc-0.1.0-linux-x64.tar.gz deploy/nomad/allocgc.nomad.hcl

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
    disconnect {
      lost_after = "24h"
      replace    = false
      reconcile  = "keep_original"
    }

    restart {
      mode     = "delay"
      attempts = 5
      delay    = "10s"
      interval = "1m"
    }

    task "agent" {
      driver       = "raw_exec"
      kill_timeout = "15s"

      artifact {
        source = var.tarball
      }

      config {
        command = "local/allocgc/allocgc"
        args    = ["run", "--mode", var.mode]
      }

      env {
        NOMAD_ADDR = var.address
      }

      template {
        # Nomad fails a task whose template has not reached the servers for 5 min, so the variable is read only once.
        once = true

        destination = "secrets/agent.env"
        env         = true
        data        = <<-EOT
          {{ if nomadVarExists "nomad/jobs/allocgc" }}{{ with nomadVar "nomad/jobs/allocgc" }}{{ range .Tuples }}
          {{ .K }}={{ .V | toJSON }}
          {{ end }}{{ end }}{{ end }}
        EOT
      }

      resources {
        cpu    = 100
        memory = 256
      }
    }
  }
}
