model_family: staged
als_sweeps: 4
