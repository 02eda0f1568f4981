#!/bin/sh
# Deploys allocgc's agents and controllers to a Nomad cluster. It is safe to run again.
set -eu

usage() {
  cat <<END
Usage: deploy.sh --tarball URL [--mode report|enforce] [--address URL] [--fleet-namespace NAME]

Applies allocgc's ACL policies, stores its certificates, and runs its agents and controllers.

  --tarball URL           where the clients download the tarball from
  --mode MODE             report (default) or enforce
  --address URL           where the agents and controllers reach the servers (default: NOMAD_ADDR)
  --fleet-namespace NAME  the namespace of the fleet's Variables (default: default)

It reads the same NOMAD_* variables as the nomad command. With ACLs, NOMAD_TOKEN must be a management
token, which is not stored. The files in NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY are stored
in the jobs' variables, and reach every client.
END
}

fail() {
  printf 'deploy.sh: %s\n' "$*" >&2
  exit 1
}

here=$(dirname "$(readlink -f "$0")")
namespace=${NOMAD_NAMESPACE:-default}
tarball='' mode=report address='' fleet=${ALLOCGC_FLEET_NAMESPACE:-default}

while [ $# -gt 0 ]; do
  case $1 in
    -h | --help) usage && exit ;;
    --tarball=* | --mode=* | --address=* | --fleet-namespace=*) flag=${1%%=*} value=${1#*=} ;;
    --tarball | --mode | --address | --fleet-namespace)
      [ $# -gt 1 ] || fail "$1 needs a value."
      flag=$1 value=$2
      shift
      ;;
    *) fail "\"$1\" is not an option. --help lists them." ;;
  esac
  shift
  case $flag in
    --tarball) tarball=$value ;;
    --mode) mode=$value ;;
    --address) address=$value ;;
    --fleet-namespace) fleet=$value ;;
  esac
done

# The copy that came with this script knows the policies that these jobs need.
run_allocgc() {
  if [ -x "$here/../../node/node" ]; then
    "$here/../../allocgc" "$@"
  elif [ -f "$here/../../dist/cmd/allocgc/main.js" ]; then
    node "$here/../../dist/cmd/allocgc/main.js" "$@"
  else
    command -v allocgc >/dev/null || fail 'the allocgc command is not in PATH. Install a package, or run "npm run build".'
    allocgc "$@"
  fi
}

check_input() {
  case $tarball in
    '') fail '--tarball is missing. Give the URL that the clients download the tarball from.' ;;
    *://* | *::*) ;;
    *) fail "--tarball: \"$tarball\" is not a URL. Put the file on a server that the clients can reach." ;;
  esac
  case $mode in
    report | enforce) ;;
    *) fail "--mode: \"$mode\" is neither report nor enforce." ;;
  esac
  if [ -z "$address" ]; then
    address=${NOMAD_ADDR:-http://127.0.0.1:4646}
    case $address in
      *://127.* | *://localhost | *://localhost[:/]* | *://\[::1\]* | unix:*)
        fail "$address is an address of this machine only. Give the address at which the clients reach the servers with --address."
        ;;
    esac
  fi
  case $address in
    http://?* | https://?*) ;;
    *) fail "--address: \"$address\" is not an address such as https://nomad.example.com:4646." ;;
  esac
  [ "$namespace" != '*' ] || fail 'NOMAD_NAMESPACE is "*". Set it to the namespace that the jobs should run in.'
  [ -z "${NOMAD_CAPATH:-}" ] || [ -n "${NOMAD_CACERT:-}" ] ||
    fail 'NOMAD_CAPATH is a folder, which cannot be stored. Put its certificates in one file, and set NOMAD_CACERT.'
  for file in "${NOMAD_CACERT:-}" "${NOMAD_CLIENT_CERT:-}" "${NOMAD_CLIENT_KEY:-}"; do
    [ -z "$file" ] || [ -r "$file" ] || fail "cannot read $file. Check NOMAD_CACERT, NOMAD_CLIENT_CERT and NOMAD_CLIENT_KEY."
  done
  command -v nomad >/dev/null || fail 'the nomad command is not in PATH.'
  # allocgc checks the name.
  run_allocgc doctor --print-policy operator --fleet-namespace "$fleet" >/dev/null
}

# Sets has_acls, and release to that of the oldest server.
check_cluster() {
  has_acls=true
  if ! answer=$(nomad acl policy list 2>&1); then
    case $answer in
      *'ACL support disabled'*) has_acls=false ;;
      *'response code: 403'* | *'ACL token'*) ;;
      *) fail "cannot reach Nomad. Check NOMAD_ADDR and the variables for TLS. $answer" ;;
    esac
  fi
  if $has_acls && ! nomad acl token self 2>/dev/null | grep -q '^Type *= management'; then
    fail 'NOMAD_TOKEN is not a management token. Only such a token can apply policies.'
  fi
  release=$(nomad operator api /v1/agent/members </dev/null | grep -o '"build": *"[^"]*' | sed 's/.*"//' | sort -V | head -n 1)
  [ -n "$release" ] || fail "cannot read the servers' release. Check that \"nomad server members\" works."
  is_at_least 1.7.0 ||
    fail "a server runs Nomad $release, and the controllers' lock needs 1.7. Run the agent's job by hand: see docs/install.md."
}

is_at_least() {
  [ "$(printf '%s\n' "$1" "$release" | sort -V | head -n 1)" = "$1" ]
}

# apply_policy ROLE [FLAG…]
apply_policy() {
  role=$1
  shift
  rules=$(run_allocgc doctor --print-policy "$role" --fleet-namespace "$fleet")
  printf '%s\n' "$rules" | nomad acl policy apply -description "allocgc's $role" "$@" "allocgc-$role" -
}

# store_connection PATH. The job's own variable, one level up, is the operator's, and stays as it is.
store_connection() {
  path=$1
  set -- ${NOMAD_CACERT:+"NOMAD_CACERT=@$NOMAD_CACERT"} \
    ${NOMAD_CLIENT_CERT:+"NOMAD_CLIENT_CERT=@$NOMAD_CLIENT_CERT"} \
    ${NOMAD_CLIENT_KEY:+"NOMAD_CLIENT_KEY=@$NOMAD_CLIENT_KEY"} \
    ${NOMAD_TLS_SERVER_NAME:+"NOMAD_TLS_SERVER_NAME=$NOMAD_TLS_SERVER_NAME"} \
    ${NOMAD_REGION:+"NOMAD_REGION=$NOMAD_REGION"}
  if [ $# -eq 0 ]; then
    nomad var purge -namespace "$namespace" "$path" >/dev/null
  else
    nomad var put -force -out none -namespace "$namespace" "$path" "$@" </dev/null >/dev/null
    echo "Stored the connection's settings in $path."
  fi
}

job_text() {
  if is_at_least 1.10.2; then
    cat "$here/$1.nomad.hcl"
  elif is_at_least 1.10.0; then
    grep -v '^ *once = true$' "$here/$1.nomad.hcl"
  else
    cat "$here/before-1.10/$1.nomad.hcl"
  fi
}

# An allocation reads its variables only once, so the job must change when they do.
revision_of() {
  {
    nomad var get -namespace "$namespace" -out go-template -template '{{.ModifyIndex}}' "nomad/jobs/$1" 2>/dev/null || true
    cat "${NOMAD_CACERT:-/dev/null}" "${NOMAD_CLIENT_CERT:-/dev/null}"
    echo "${NOMAD_TLS_SERVER_NAME:-} ${NOMAD_REGION:-}"
  } | cksum | cut -d ' ' -f 1
}

# run_job NAME [FLAG…]
run_job() {
  job=$1
  shift
  job_text "$job" | nomad job run -namespace "$namespace" -var "tarball=$tarball" -var "address=$address" \
    -var "mode=$mode" -var "fleet_namespace=$fleet" -var "revision=$(revision_of "$job")" "$@" - ||
    fail "the job $job has not started. \"nomad job status $job\" and \"nomad alloc logs -stderr -job $job\" show why."
}

check_input
check_cluster

for name in "$namespace" "$fleet"; do
  nomad namespace list -t '{{range .}}{{println .Name}}{{end}}' | grep -qxF -e "$name" || nomad namespace apply "$name"
done
if $has_acls; then
  apply_policy agent -namespace "$namespace" -job allocgc
  apply_policy controller -namespace "$namespace" -job allocgc-controller
  apply_policy operator
else
  echo 'ACLs are off, so no policy is applied. Anyone who can reach Nomad can approve a removal.'
fi
store_connection nomad/jobs/allocgc/agent
store_connection nomad/jobs/allocgc-controller/controller

# The agents of a large cluster take long to update. The controllers show that the tarball and the certificates work.
run_job allocgc-controller
run_job allocgc -var reporter=nomad -var identity=true -detach

[ "$fleet" = default ] && flags='' || flags=" --fleet-namespace $fleet"
echo "The controllers run in $mode mode, and the agents are starting. To see them, run: allocgc nodes$flags"
