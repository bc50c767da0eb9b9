#!/usr/bin/env bash
# Installs a set of programs from conda-forge, once, and prints its bin directory.
#
#   hack/tools.sh kube 1.34    kube-apiserver, kubectl, etcd, helm and kustomize
#   hack/tools.sh lint         golangci-lint
set -euo pipefail

case "${1:-}" in
kube)
  name="kube-$2"
  packages=("kubernetes-server=$2" "kubernetes-client=$2" etcd kubernetes-helm=4.2 kustomize=5.8)
  ;;
lint)
  name=lint
  packages=(golangci-lint=2.12.2)
  ;;
*)
  echo "usage: $0 kube VERSION | lint" >&2
  exit 2
  ;;
esac

dir="${CRDSHIFT_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/crdshift}/$name"
if [ "$(cat "$dir/.installed" 2>/dev/null)" != "${packages[*]}" ]; then
  if ! command -v micromamba >/dev/null; then
    echo "micromamba is needed to install ${packages[*]}: see https://mamba.readthedocs.io" >&2
    exit 1
  fi
  rm -rf "$dir"
  micromamba create -q -y -p "$dir" --override-channels -c conda-forge "${packages[@]}" >&2
  echo "${packages[*]}" >"$dir/.installed"
fi
echo "$dir/bin"
