site_name: Kuntur
site_description: A Kubernetes operator that schedules batch work by matchmaking and fair share
strict: true
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections, search.highlight]

markdown_extensions:
  - toc:
      permalink: true
  - pymdownx.superfences:
      custom_fences:
        - name: mermaid
          class: mermaid
          format: !!python/name:pymdownx.superfences.fence_code_format

nav:
  - index.md
  - Start here:
      - concepts.md
      - tutorial.md
      - day-two.md
      - comparison.md
  - Running work:
      - running.md
      - files.md
      - python.md
      - checks.md
      - waiting.md
      - outgrowing.md
      - gangs.md
      - pods.md
      - connecting.md
      - history.md
  - How work is scheduled:
      - scheduling.md
      - start-estimates.md
      - failures.md
  - Workflows:
      - workflows.md
      - workflow-folder.md
      - step-rules.md
      - nested-workflows.md
  - Coming from Slurm or HTCondor:
      - from-slurm.md
      - from-htcondor.md
      - importing.md
      - submit-keywords.md
      - imported-files.md
      - dag-scripts.md
      - late-nodes.md
  - Installing and operating:
      - installing.md
      - operating.md
      - gateway.md
      - spool.md
      - trust.md
      - monitoring.md
      - scraping.md
      - backups.md
  - Sharing the pool:
      - centre.md
      - job-classes.md
      - express.md
      - owned-machines.md
      - other-controllers.md
      - work-sources.md
  - Managing machines:
      - gpus.md
      - maintenance.md
      - autoscaling.md
      - direct-binding.md
      - lending-desktops.md
      - legacy-hosts.md
  - Trying things without a cluster:
      - sandbox.md
      - simulator.md
  - Reference:
      - resources.md
      - fields.md
      - commands.md
      - expressions.md
      - limits.md
      - performance.md
  - Developing:
      - architecture.md
      - developing.md
      - end-to-end.md
