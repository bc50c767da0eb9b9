#!/usr/bin/env bash
# Installs a set of programs from conda-forge, once, and prints its bin directory.
#
#   hack/tools.sh kube 1.34    the servers of Kubernetes, kubectl, etcd, helm (4), helm3 and kustomize
#   hack/tools.sh gitops       argocd and redis-server
#   hack/tools.sh prometheus   promtool, from Debian
#   hack/tools.sh lint         golangci-lint
set -euo pipefail

root="${CRDSHIFT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/crdshift}"

# provide NAME PACKAGE... makes the directory NAME hold exactly those packages.
provide() {
  local dir="$root/$1"
  shift
  if [ "$(cat "$dir/.installed" 2>/dev/null)" = "$*" ]; then
    return
  fi
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install $*: see https://mamba.readthedocs.io" >&2
    exit 1
  fi
  rm -rf "$dir"
  micromamba create -q -y -p "$dir" --override-channels -c conda-forge "$@" >&2
  echo "$*" >"$dir/.installed"
}

case "${1:-}" in
kube)
  name="kube-$2"
  provide "$name" "kubernetes-server=$2" "kubernetes-client=$2" etcd kubernetes-helm=4.2 kustomize=5.8
  # One directory cannot hold two versions of a package.
  provide helm-3 kubernetes-helm=3.19
  [ -e "$root/$name/bin/helm3" ] || ln -sf ../../helm-3/bin/helm "$root/$name/bin/helm3"
  ;;
gitops)
  name=gitops
  provide "$name" argocd-cli=3.4 redis-server
  ;;
prometheus)
  name=prometheus
  if [ ! -x "$root/$name/bin/promtool" ]; then # conda-forge lacks it, and installing Debian's package would start a server
    mkdir -p "$root/$name/bin"
    (cd "$root/$name" && apt-get download -qq prometheus && dpkg -x prometheus_*.deb . && ln -sf ../usr/bin/promtool bin/) >&2
  fi
  ;;
lint)
  name=lint
  provide "$name" golangci-lint=2.12.2
  ;;
*)
  echo "usage: $0 kube VERSION | gitops | prometheus | lint" >&2
  exit 2
  ;;
esac
echo "$root/$name/bin"
