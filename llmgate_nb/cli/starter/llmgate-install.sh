#!/bin/sh
# Installs what your app needs, for all three llmgate workflows. Edit it to suit your project.
# Pin your libraries: another version may send other requests, which the recording lacks.
set -eu
mkdir -p .llmgate

if [ -f uv.lock ]; then
  python -m pip install --quiet uv
  python -m uv export --quiet --frozen --no-hashes --no-emit-project --output-file .llmgate/needs.txt
  python -m pip install --quiet --requirement .llmgate/needs.txt
elif [ -f requirements.txt ]; then
  python -m pip install --quiet --requirement requirements.txt
elif [ -f pyproject.toml ]; then
  # Only its dependencies, where it lists them: many apps cannot be built as a package.
  python - > .llmgate/needs.txt <<'END'
import tomllib

with open("pyproject.toml", "rb") as file:
    settings = tomllib.load(file)
project, poetry = settings.get("project", {}), settings.get("tool", {}).get("poetry", {})
if "dependencies" in project:
    print(*project["dependencies"], sep="\n")
elif "dependencies" in project.get("dynamic", []) or "dependencies" in poetry:
    print("--editable .")
END
  python -m pip install --quiet --requirement .llmgate/needs.txt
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

if [ -f recordings/starter_app.py ]; then
  python -m pip install --quiet openai
fi
