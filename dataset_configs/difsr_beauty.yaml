# DIF-SR on Amazon Beauty, chosen on the validation items. docs/difsr.md has the figures.
#   cdr train --model=DIFSR --dataset=beauty --data_path=DIR --config_files=difsr_beauty.yaml
model: DIFSR
dataset: beauty

hidden_size: 192
lookahead_decay: 0.5
enable_amp: False   # the figures were measured in float32
