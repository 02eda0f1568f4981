# Runs two controllers, from the self-contained tarball. One leads, and the other stands by.
# It needs the exec driver and servers of Nomad 1.7 or later. The controller runs as nobody.
# This file is for Nomad 1.7 to 1.9. `npm run generate` writes it.
#
# deploy.sh runs this job and the agent's, with their policies and certificates. To run it by hand:
#
#   allocgc doctor --print-policy controller |
#     nomad acl policy apply -namespace default -job allocgc-controller allocgc-controller -
#   nomad job run -var tarball=https://…/allocgc-0.1.0-linux-x64.tar.gz deploy/nomad/before-1.10/allocgc-controller.nomad.hcl

variable "tarball" {
  type        = string
  description = "The URL of the tarball that `npm run package` builds."
}

variable "address" {
  type        = string
  default     = "http://127.0.0.1:4646"
  description = "The address of Nomad's API. Prefer a server."
}

variable "mode" {
  type    = string
  default = "report"
}

variable "fleet_namespace" {
  type        = string
  default     = "default"
  description = "The Nomad namespace of the fleet's Variables."
}

variable "revision" {
  type        = string
  default     = ""
  description = "Any text. A new value replaces the allocations, so that they read the job's variables again."
}

job "allocgc-controller" {
  type        = "service"
  datacenters = ["*"]
  node_pool   = "all"
  priority    = 90

  constraint {
    attribute = "${attr.kernel.name}"
    value     = "linux"
  }

  # When its client dies, a controller is lost. Its identity ends, so it cannot renew the lock, and Nomad replaces it.
  group "controller" {
    count = 2

    # Unlike distinct_hosts, this also works in a cluster of one client.
    spread {
      attribute = "${node.unique.id}"
      weight    = 100
    }

    update {
      min_healthy_time  = "5s"
      healthy_deadline  = "4m"
      progress_deadline = "5m"
    }

    network {
      port "http" {}
      port "metrics" {}
    }

    service {
      name     = "allocgc-controller"
      provider = "nomad"
      port     = "metrics"

      check {
        type     = "http"
        path     = "/readyz"
        interval = "5s"
        timeout  = "3s"
      }
    }

    task "controller" {
      driver       = "exec"
      user         = "nobody"
      kill_timeout = "15s"

      meta {
        revision = var.revision
      }

      artifact {
        source = var.tarball
      }

      config {
        command = "local/allocgc/allocgc"
        args = [
          "controller",
          "--mode", var.mode,
          "--listen", "127.0.0.1:${NOMAD_PORT_http}",
          "--metrics-listen", "${NOMAD_ADDR_metrics}",
        ]
      }

      # This is not the Task API's socket, which dies with the client.
      env {
        NOMAD_ADDR              = var.address
        ALLOCGC_REPORTER        = "nomad"
        ALLOCGC_FLEET_NAMESPACE = var.fleet_namespace
      }

      identity {
        file = true
      }

      # deploy.sh writes the group's variable. The job's variable is yours, and its items override all other variables.
      template {
        destination = "secrets/controller.env"
        perms       = "600"
        env         = true
        data        = <<-EOT
          {{ $identity := true }}
          {{ if nomadVarExists "nomad/jobs/allocgc-controller/controller" }}{{ with nomadVar "nomad/jobs/allocgc-controller/controller" }}{{ range .Tuples }}
          {{ .K }}={{ if regexMatch "(CERT|KEY)$" .K }}{{ printf "%s/%s.pem" (env "NOMAD_SECRETS_DIR") .K | toJSON }}{{ else }}{{ .V | toJSON }}{{ end }}
          {{ end }}{{ end }}{{ end }}
          {{ if nomadVarExists "nomad/jobs/allocgc-controller" }}{{ with nomadVar "nomad/jobs/allocgc-controller" }}{{ range .Tuples }}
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
          uid         = 65534 # nobody
          data        = <<-EOT
            {{ if nomadVarExists "nomad/jobs/allocgc-controller/controller" }}{{ with nomadVar "nomad/jobs/allocgc-controller/controller" }}{{ range .Tuples }}
            {{- if eq .K "${template.value}" }}{{ .V }}{{ end }}
            {{- end }}{{ end }}{{ end }}
          EOT
        }
      }

      resources {
        cpu    = 200
        memory = 512
      }
    }
  }
}
