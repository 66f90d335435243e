#!/usr/bin/env bash
# Installs what each named step needs, and nothing that is installed.
# Python packages go into .venv, which is made only when one is missing.
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH="$PWD/.venv/bin:$PATH"

have_packages() {
  python3 -m pip --isolated install --quiet --dry-run --no-index --no-deps "$@" &>/dev/null
}

install_packages() {
  if [[ ! -x .venv/bin/pip ]]; then
    local outer inner
    outer=$(python3 -c 'import site; print(*site.getsitepackages(), sep="\n")')
    python3 -m venv .venv
    hash -r
    inner=$(python3 -c 'import site; print(site.getsitepackages()[0])')
    echo "$outer" >"$inner/installed.pth"
  fi
  echo "Installing into .venv: $*"
  .venv/bin/pip install --quiet "$@"
}

need_packages() { have_packages "$@" || install_packages "$@"; }

# With no toolkit, NVIDIA's wheels together make one, so they must all lie in the same folder.
need_cuda() {
  local file=$1 root
  shift
  for root in "${CUDA_HOME:-}" /usr/local/cuda .venv/lib/*/site-packages/nvidia/cu13; do
    [[ -n $root ]] && compgen -G "$root/$file" >/dev/null && return
  done
  install_packages --ignore-installed "${@/%/==13.0.*}"
}

# Only root on Debian or Ubuntu can install system packages.
can_use_apt() { ((EUID == 0)) && command -v apt-get >/dev/null; }

apt_install() {
  apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-upgrade "$@"
}

# Without these, CMake fetches the libraries.
need_system_packages() {
  local header python_headers
  python_headers=$(python3 -c 'import sysconfig; print(sysconfig.get_path("include"))')
  can_use_apt || return 0
  for header in CLI/CLI.hpp fmt/format.h nlohmann/json.hpp gtest/gtest.h Python.h; do
    printf '#if !__has_include(<%s>)\n#error\n#endif\n' "$header"
  done | "${CXX:-c++}" -I"$python_headers" -E -x c++ - &>/dev/null &&
    command -v ccache >/dev/null && command -v pkg-config >/dev/null && return
  echo "Installing the C++ libraries with apt-get"
  apt_install ccache pkg-config libcli11-dev libfmt-dev libgtest-dev libgmock-dev \
    nlohmann-json3-dev python3-dev python3-venv ||
    echo "apt-get failed; CMake will fetch the libraries" >&2
}

need_netlib_programs() {
  [[ -z ${ESTOC_NETLIB_DIR:-} ]] && can_use_apt || return 0
  compgen -G '/usr/lib/*/blas/xblat3s' >/dev/null && return
  echo "Installing netlib's test programs with apt-get"
  apt_install libblas-test || echo "apt-get failed; the tests that need them will be skipped" >&2
}

for step in "$@"; do
  case $step in
    build)
      need_system_packages
      { echo 'cmake version 4.4' && cmake --version | sed -n 1p; } 2>/dev/null | sort -VC ||
        install_packages 'cmake>=4.4'
      command -v ninja >/dev/null || install_packages ninja
      need_packages 'nanobind>=3.1'
      need_cuda 'lib*/libnvrtc.so.13' nvidia-cuda-{nvrtc,runtime,crt,cccl}
      need_cuda bin/nvcc nvidia-cuda-{nvcc,runtime,crt} nvidia-nvvm
      ;;
    test | bench)
      need_packages numpy ml_dtypes matplotlib
      have_packages torch || install_packages torch==2.11.0
      [[ $step == bench ]] || need_packages pytest pytest-xdist hypothesis 'jax>=0.10'
      [[ $step == bench ]] || need_netlib_programs
      ;;
    models)
      need_packages transformers
      ;;
    packages)
      need_packages numpy pytest 'scikit-build-core>=1.2' \
        nvidia-cuda-{nvrtc,runtime,cccl,crt}'==13.0.*'
      ;;
    lint)
      need_packages clang-format==23.1.8 clang-tidy==23.1.8 ruff==0.17.9 mypy==2.5.0
      ;;
    *)
      echo "setup.sh: the step is '$step'; it must be build, test, models, packages, lint or bench" >&2
      exit 2
      ;;
  esac
done
