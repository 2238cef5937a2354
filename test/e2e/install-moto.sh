#!/bin/bash
# Installs moto's server from conda-forge into the folder $1, unless it is there.
set -euo pipefail
moto=5.1.22
prefix=$1
[ -f "$prefix/has-moto-$moto" ] && exit

if ! command -v micromamba >/dev/null; then
  echo "The end-to-end suite needs moto. Install micromamba, or with pip:" >&2
  echo "  python3 -m venv .cache/venv && .cache/venv/bin/pip install 'moto[server]==$moto'" >&2
  echo "  MOTO_PYTHON=.cache/venv/bin/python npm run test:e2e" >&2
  exit 1
fi

# conda-forge lacks some of moto's dependencies on Arm, so solving for moto itself fails there. What the suite uses
# is solved for, and the pure Python packages that pull in the rest are then installed without their dependencies.
solved=(python=3.14 antlr4-python3-runtime=4.13.2 boto3 cryptography flask flask-cors joserfc jsondiff jsonpatch
  jsonpath-ng networkx pyparsing pyyaml regex responses sympy typing_extensions xmltodict)
unsolved=("moto=$moto" aws-sam-translator=1.108.0 cfn-lint=1.47.1 docker-py=7.1.0)

rm -rf "$prefix"
micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "${solved[@]}"
echo @EXPLICIT >"$prefix/unsolved.txt"
for package in "${unsolved[@]}"; do
  micromamba search --json --channel conda-forge "$package" |
    node -p 'JSON.parse(fs.readFileSync(0, "utf8")).result.pkgs[0].url' >>"$prefix/unsolved.txt"
done
micromamba install --quiet --yes --prefix "$prefix" --file "$prefix/unsolved.txt"
touch "$prefix/has-moto-$moto"
