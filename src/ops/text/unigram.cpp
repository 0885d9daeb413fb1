// SentencePiece's unigram model: the tokens with the best total score, by Viterbi's algorithm.

#include <algorithm>

#include "core/check.h"
#include "ops/text/components.h"
#include "ops/text/unicode.h"
#include "ops/text/word_memory.h"

namespace whimbrel::text {
namespace {

constexpr double unknown_penalty = 10;

Trie read_tokens(const std::vector<Setting>& scored) {
  require(!scored.empty(), "the vocabulary is empty");
  std::vector<Entry> entries;
  entries.reserve(scored.size());
  for (const Setting& entry : scored) {
    entries.push_back({entry.item(0).text(), static_cast<Id>(entries.size())});
  }
  return Trie(std::move(entries));
}

class Unigram {
 public:
  Unigram(const Setting& model, const std::vector<Setting>& scored)
      : vocabulary_(read_tokens(scored)),
        unknown_(model["unk_id"].count_or(no_id)),
        fallback_(model, vocabulary_) {
    require(unknown_ < std::ssize(scored), "the unk_id {} is not in the vocabulary", unknown_);
    for (const Setting& entry : scored) scores_.push_back(entry.item(1).number());
    unknown_score_ = std::ranges::min(scores_) - unknown_penalty;
  }

  void operator()(const Pieces& pieces, std::vector<Id>& ids) const {
    std::vector<Path> paths;
    memory_.encode_all(pieces, ids, [&](std::string_view word) {
      find_paths(word, paths);
      append_best(word, paths, ids);
    });
  }

 private:
  // The best way to reach a position, by its last token.
  struct Path {
    double score = 0;
    uint32_t size = 0;
    Id id = no_id;
  };

  void find_paths(std::string_view word, std::vector<Path>& paths) const {
    paths.assign(word.size() + 1, {});
    for (size_t start = 0, character = 0; start < word.size(); start += character) {
      character = character_size(word[start]);
      const auto offer = [&](Trie::Match match, double score) {
        Path& path = paths[start + match.size];
        score += paths[start].score;
        if (path.size == 0 || score > path.score) {
          path = {score, static_cast<uint32_t>(match.size), match.id};
        }
      };
      bool is_known = false;
      vocabulary_.for_each_prefix(word.substr(start), Trie::root, [&](Trie::Match match) {
        offer(match, scores_[match.id]);
        is_known = is_known || match.size == character;
      });
      if (!is_known) offer({character, unknown_}, unknown_score_);
    }
  }

  // The path is read from its end. Unknown neighbours count as one.
  void append_best(std::string_view word, const std::vector<Path>& paths,
                   std::vector<Id>& ids) const {
    const size_t first = ids.size();
    for (size_t end = word.size(), begin = 0; end > 0; end = begin) {
      begin = end - paths[end].size;
      if (paths[end].id != unknown_) {
        ids.push_back(paths[end].id);
        continue;
      }
      while (begin > 0 && paths[begin].id == unknown_) begin -= paths[begin].size;
      const std::string_view unknown = word.substr(begin, end - begin);
      if (const Id id = vocabulary_.find(unknown); id != no_id) {
        ids.push_back(id);
      } else if (!fallback_.spell(std::string(unknown.rbegin(), unknown.rend()), ids)) {
        require(unknown_ != no_id, "the vocabulary has neither \"{}\" nor an unk_id", unknown);
        ids.push_back(unknown_);
      }
    }
    std::reverse(ids.begin() + first, ids.end());
  }

  Trie vocabulary_;
  Id unknown_;
  ByteFallback fallback_;
  std::vector<double> scores_;
  double unknown_score_;
  WordMemory memory_;
};

}  // namespace

Model read_unigram(const Setting& model) { return Unigram(model, model["vocab"].items()); }

}  // namespace whimbrel::text
