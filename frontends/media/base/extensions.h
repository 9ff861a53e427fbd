#pragma once

#include <string>

#include "media/libav/libav.h"

/// What a file's name says of it. Reading goes by content, but a folder is searched and an output is written by name.
namespace tercel::media {

/// With some that cannot be read: they are better reported than passed over.
inline bool names_picture(const std::string& name) {
  return av_match_ext(name.c_str(), "avif,bmp,heic,heif,jfif,jpe,jpeg,jpg,jxl,pbm,pgm,png,pnm,ppm,tif,tiff,webp");
}

inline bool names_video(const std::string& name) {
  return av_match_ext(name.c_str(),
                      "3gp,asf,avi,flv,gif,h264,h265,hevc,m2ts,m4v,mjpeg,mjpg,mkv,mov,mp4,mpeg,mpg,mts,mxf,nut,ogv,"
                      "ts,vob,webm,wmv,y4m");
}

}  // namespace tercel::media
