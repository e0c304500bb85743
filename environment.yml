# The data scientist's whole environment. In a clone: conda env create -f environment.yml
name: llmgate-nb
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[lab]
