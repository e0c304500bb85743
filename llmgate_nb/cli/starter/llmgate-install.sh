#!/bin/sh
# Installs what your app needs, and then llmgate-nb, for all three llmgate workflows. Edit it to suit your project.
# Pin your libraries: another version may send other requests, which the recording lacks.
# Usage: llmgate-install.sh [-c PREFERRED_VERSIONS] PACKAGE...
set -eu

# Those of your app's libraries that llmgate-nb may replace with another version, separated by spaces.
may_move=""

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python=$(python -c 'import sys; print(sys.executable)')
prefix=$(python -c 'import sys; print(sys.prefix)')

# Runs uv or Poetry from an environment of its own, so that its libraries do not mix with the app's.
tool() {
  python -m venv --without-pip "$scratch/tool"
  python -m pip --python "$scratch/tool/bin/python" install --quiet --no-compile "$1"
  program="$scratch/tool/bin/$1"
  shift
  VIRTUAL_ENV="$prefix" UV_PROJECT_ENVIRONMENT="$prefix" "$program" "$@"
}

# pip would not read these tools' indexes, and might take a public package for a private one.
has_settings_of() {
  [ -f "$1.toml" ] || grep -Eqs "^[[:space:]]*\[+tool\.$1[].]" pyproject.toml
}

if [ -f uv.lock ]; then
  tool uv sync --frozen --inexact --no-install-project --python "$python"
elif [ -f poetry.lock ]; then
  tool poetry install --no-root --no-interaction
elif [ -f requirements.txt ] && has_settings_of uv; then
  tool uv pip install --python "$python" --requirement requirements.txt
elif [ -f requirements.txt ]; then
  python -m pip install --quiet --requirement requirements.txt
elif [ -f pyproject.toml ] && has_settings_of uv; then
  tool uv pip install --python "$python" --requirement pyproject.toml
elif [ -f pyproject.toml ] && has_settings_of poetry; then
  tool poetry install --no-root --no-interaction
elif [ -f pyproject.toml ]; then
  # Only its dependencies, where it lists them: many apps cannot be built as a package.
  python - > "$scratch/needs.txt" <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    project = tomllib.load(file).get("project", {})
if "dependencies" in project:
    print(*project["dependencies"], sep="\n")
elif "dependencies" in project.get("dynamic", []):
    print("--editable .")
END
  python -m pip install --quiet --requirement "$scratch/needs.txt"
fi

if [ -f pnpm-lock.yaml ]; then
  corepack pnpm install
elif [ -f yarn.lock ]; then
  corepack yarn install
elif [ -f package-lock.json ]; then
  npm ci
elif [ -f package.json ]; then
  npm install --no-package-lock
fi

# Add other steps above this line. What is installed by now keeps its version.
python -m pip list --format freeze $(printf ' --exclude %s' llmgate-nb $may_move) > "$scratch/versions.txt"
if [ "${1-}" = -c ]; then
  cat "$2" >> "$scratch/versions.txt"
  shift 2
fi
# The first line for a library wins, so the app's version comes before the preferred one.
awk -F == '{ name = tolower($1); gsub(/[_.]/, "-", name) } !seen[name]++' "$scratch/versions.txt" > "$scratch/pins.txt"

if [ -f recordings/starter_app.py ]; then
  set -- openai "$@"
fi
python -m pip install --progress-bar off --constraint "$scratch/pins.txt" "$@" || {
  echo "llmgate-nb was not installed. If pip reports a conflict with a library of your app, upgrade that library." >&2
  echo "If its version does not matter to the app, you can add its name to may_move in $0." >&2
  exit 1
}
