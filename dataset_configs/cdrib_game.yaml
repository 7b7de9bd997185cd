# The CDRIB paper's split of Amazon 2014, for cold users (Cao et al., ICDE 2022): video to game.
source_domain: cdrib_video
target_domain: cdrib_game
objective: ranking
valid_file: cdrib_game.valid.csv
test_file: cdrib_game.test.csv
eval_args: {mode: uni999}
average_over: row
metrics: [Hit, NDCG, MRR]

downloads:
  cdrib_game:
    url: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/game_video/train.txt
    valid: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/game_video/valid.txt
    test: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/game_video/test.txt
    shared_below: 2179
  cdrib_video:
    url: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/video_game/train.txt
    valid: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/video_game/valid.txt
    test: https://raw.githubusercontent.com/cjx96/CDRIB/bd98945/dataset/video_game/test.txt
    shared_below: 2179
