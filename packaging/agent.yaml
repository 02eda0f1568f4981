# Settings for the agent and for every command. `allocgc run --help` lists them; --state-dir is the key stateDir.
# After a change: systemctl restart allocgc

# report removes only what you approve; enforce removes every confirmed leak.
mode: report

# exemptNamespaces: [payments]
# exemptJobs: [postgres]
# exemptLabels: [allocgc=skip]
