"""Will it run, did it, and if not, why. The command line, the status table and the page all ask here."""
