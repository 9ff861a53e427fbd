#include "tercel/media/sources.h"

#include <algorithm>

#include "media/base/extension.h"
#include "media/base/failure.h"
#include "streams/address.h"
#include "streams/secrets.h"
#include "streams/shares.h"

namespace tercel::media {
namespace {

SourceKind kind_of(const streams::Address& address) {
  using Kind = streams::Address::Kind;
  if (address.kind == Kind::file) return SourceKind::file;
  if (address.kind == Kind::standard_input) return SourceKind::standard_input;
  return address.kind == Kind::device ? SourceKind::device : SourceKind::url;
}

}  // namespace

SourceName name_of_source(const std::string& source) {
  const auto address = streams::Address::of(source);
  return {kind_of(address), address.name, address.is_named};
}

std::vector<std::string> distinct_names(std::span<const std::string> sources) {
  std::vector<streams::Address> addresses(sources.size());
  std::ranges::transform(sources, addresses.begin(), streams::Address::of);
  std::vector<const streams::Address*> pointers(sources.size());
  std::ranges::transform(addresses, pointers.begin(), [](const streams::Address& address) { return &address; });
  return streams::distinct_names(pointers);
}

std::string hide_secrets(const std::string& address) { return streams::hide_secrets(address); }

std::string hide_secrets_in_message(const std::string& message) { return streams::hide_secrets_in_message(message); }

std::string hide_secrets_in_option(const std::string& option) { return streams::hide_value(option); }

bool names_picture(const std::filesystem::path& path) {
  return has_extension(path,
                       "avif,bmp,heic,heif,hif,jfif,jp2,jpe,jpeg,jpg,jxl,mpo,pbm,pfm,pgm,png,pnm,ppm,tif,tiff,webp");
}

bool names_video(const std::filesystem::path& path) {
  return has_extension(path,
                       "3gp,asf,avi,flv,gif,h264,h265,hevc,m2ts,m4v,mjpeg,mjpg,mkv,mov,mp4,mpeg,mpg,mts,mxf,nut,ogv,"
                       "ts,vob,webm,wmv,y4m");
}

ThreadShares share_threads(int cameras, int threads, int batch) {
  if (std::min({cameras, threads, batch}) < 1)
    fail<ErrorCode::invalid_argument>("expected at least one camera, one thread and one frame in a batch");
  const auto [workers, queue_frames] = streams::share_out(cameras, threads, batch);
  return {workers, queue_frames, streams::decoder_threads(cameras, threads)};
}

}  // namespace tercel::media
