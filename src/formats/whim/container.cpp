#include "formats/whim/container.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // the same functions, on the widest vectors
#endif

#include "core/check.h"
#include "core/strides.h"

namespace whimbrel::whim {
namespace {

static_assert(std::endian::native == std::endian::little, "the file holds little-endian numbers");

constexpr uint64_t format_version = 1;
// The line ends show a transfer in text mode.
constexpr std::array<char, 8> magic{'W', 'H', 'I', 'M', '\r', '\n', '\x1A', '\n'};
constexpr size_t piece_bytes = size_t{2} << 20;

struct Preamble {
  std::array<char, 8> signature = magic;
  uint64_t version = format_version;
  uint64_t checksum = 0;  // of all that follows
};

struct Header {
  Preamble preamble;
  SectionSizes sizes;
};

uint64_t hash(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

// Each section starts at the next multiple of the alignment. The last entry is the file's size.
std::array<uint64_t, 5> starts_of(const SectionSizes& sizes) {
  std::array<uint64_t, 5> starts{alignment};
  for (size_t i = 0; i < sizes.size(); ++i) {
    require(sizes[i] < uint64_t{1} << 56, "the file is damaged: its header is not valid");
    starts[i + 1] = round_up(starts[i] + sizes[i], alignment);
  }
  return starts;
}

template <class T>
Bytes bytes_of(const T& record) {
  return std::as_bytes(std::span(&record, 1));
}

}  // namespace

bool is_whim(Bytes contents) {
  return contents.size() >= 4 && std::memcmp(contents.data(), magic.data(), 4) == 0;
}

std::shared_ptr<File> File::map(const std::filesystem::path& path) {
  return std::make_shared<File>(std::make_unique<MappedFile>(path), nullptr);
}

std::shared_ptr<File> File::copy(Bytes contents) {
  const std::shared_ptr<Buffer> memory = Buffer::allocate(contents.size());
  memory->write(0, contents);
  return std::make_shared<File>(nullptr, memory);
}

File::File(std::unique_ptr<MappedFile> mapping, std::shared_ptr<Buffer> memory)
    : Buffer(mapping ? const_cast<std::byte*>(mapping->bytes().data()) : memory->host(),
             mapping ? mapping->bytes().size() : memory->size()),
      mapping_(std::move(mapping)),
      memory_(std::move(memory)) {
  verify();
}

void File::verify() {
  const Bytes all(host(), size());
  Header header{};
  require(size() >= sizeof header, "the file is truncated: it has only {} bytes", size());
  std::memcpy(&header, host(), sizeof header);
  require(header.preamble.signature == magic, "the file is damaged: was it copied as text?");
  if (header.preamble.version != format_version) {
    fail(ErrorCode::unsupported,
         "the file has version {} of the .whim format, but this release reads {}",
         header.preamble.version, format_version);
  }
  const std::array starts = starts_of(header.sizes);
  require(size() == starts.back(), "the file is {}: it should have {} bytes, but has {}",
          size() < starts.back() ? "truncated" : "damaged", starts.back(), size());
  for (size_t i = 0; i < sections_.size(); ++i)
    sections_[i] = all.subspan(starts[i], header.sizes[i]);

  std::vector<uint64_t> hashes;
  for (size_t start = sizeof(Preamble); start < size(); start += piece_bytes) {
    const Bytes piece = all.subspan(start, std::min(piece_bytes, size() - start));
    hashes.push_back(hash(piece));
    // With packed weights at hand, most of the others are never needed.
    if (!section(Section::packed_weights).empty() && start + piece_bytes < starts[2])
      release(piece);
  }
  require(hash(std::as_bytes(std::span(hashes))) == header.preamble.checksum,
          "the file is damaged: its checksum does not match");
}

Bytes File::part(Section which, uint64_t offset, uint64_t size) const {
  const Bytes whole = section(which);
  require(offset % alignment == 0 && offset <= whole.size() && size <= whole.size() - offset,
          "{} bytes from offset {} do not lie aligned in a section of {}", size, offset,
          whole.size());
  return whole.subspan(offset, size);
}

void File::release(Bytes part) const {
  if (mapping_) mapping_->release(part);
}

FileWriter::FileWriter(const std::filesystem::path& path, const SectionSizes& sizes)
    : file_(path), starts_(starts_of(sizes)), position_(sizeof(Preamble)) {
  append(bytes_of(sizes));
}

void FileWriter::put(Section section, uint64_t offset, Bytes bytes) {
  pad_to(starts_[static_cast<size_t>(section)] + offset);
  append(bytes);
}

void FileWriter::commit() {
  pad_to(starts_.back());
  flush();
  file_.write(0, bytes_of(Preamble{.checksum = hash(std::as_bytes(std::span(piece_hashes_)))}));
  file_.commit();
}

void FileWriter::pad_to(uint64_t position) { append(std::vector<std::byte>(position - position_)); }

void FileWriter::append(Bytes bytes) {
  while (!bytes.empty()) {
    const Bytes taken = bytes.first(std::min(bytes.size(), piece_bytes - piece_.size()));
    piece_.insert(piece_.end(), taken.begin(), taken.end());
    position_ += taken.size();
    bytes = bytes.subspan(taken.size());
    if (piece_.size() == piece_bytes) flush();
  }
}

void FileWriter::flush() {
  if (piece_.empty()) return;
  file_.write(position_ - piece_.size(), piece_);
  piece_hashes_.push_back(hash(piece_));
  piece_.clear();
}

}  // namespace whimbrel::whim
