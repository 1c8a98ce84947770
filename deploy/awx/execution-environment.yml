---
# For ansible-builder. Put the collection's tarball beside this file; its Python libraries are found from it.
version: 3
images:
  base_image:
    name: quay.io/centos/centos:stream9
dependencies:
  python_interpreter:
    package_system: python3.12
    python_path: /usr/bin/python3.12
  ansible_core:
    package_pip: ansible-core>=2.18
  ansible_runner:
    package_pip: ansible-runner
  galaxy:
    collections:
      - name: collections/kubeloop-core-0.1.0.tar.gz
        type: file
additional_build_steps:
  append_final:
    # A job's container is new each time, and would compile the collection for every playbook.
    - RUN $PYCMD -m compileall -q /usr/share/ansible/collections/ansible_collections/kubeloop
additional_build_files:
  - src: kubeloop-core-0.1.0.tar.gz
    dest: collections
