std = "min"
max_line_length = 100
read_globals = { "slurm" }
