---
__status_cluster: "{{ '' if inventory_hostname == 'localhost' else inventory_hostname }}"
__status_folder: >-
  {{ [(status_report_dir or 'status-report') | expanduser, __status_cluster | urlencode | replace('/', '%2F')]
     | path_join | realpath }}
