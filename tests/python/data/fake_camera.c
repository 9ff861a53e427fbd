// Preloaded, this makes /dev/video77 a V4L2 camera that gives 25 flat YUYV frames a second, each brighter than the
// last. While the file "unplugged" is in the working folder it is gone, and while "stalled" is there it gives nothing.

#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <linux/videodev2.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

enum { kWidth = 64, kHeight = 32, kBytes = 2 * kWidth * kHeight, kBuffers = 8, kPeriod = 40000 };

static int camera = -1;
static int queued[kBuffers];
static long long last_frame;

static int refuse(int error) {
  errno = error;
  return -1;
}

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int mode = va_arg(rest, int);
  va_end(rest);
  if (strcmp(path, "/dev/video77") != 0) return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
  if (access("unplugged", F_OK) == 0) return refuse(ENOENT);
  if (!(flags & O_NONBLOCK)) return refuse(EINVAL);  // A real one would wait without end when it stalls.
  memset(queued, 0, sizeof queued);
  camera = memfd_create("camera", 0);
  return ftruncate(camera, kBuffers * kBytes) == 0 ? camera : -1;
}

int open64(const char* path, int flags, ...) __attribute__((alias("open")));

static int give_frame(struct v4l2_buffer* buffer) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  const long long frame = (now.tv_sec * 1000000LL + now.tv_nsec / 1000) / kPeriod;
  int index = 0;
  while (index < kBuffers && !queued[index]) ++index;
  if (frame == last_frame || index == kBuffers || access("stalled", F_OK) == 0) return refuse(EAGAIN);

  unsigned char pixels[kBytes];
  for (int at = 0; at < kBytes; ++at) pixels[at] = at % 2 ? 128 : 16 + frame % 25 * 8;
  if (pwrite(camera, pixels, kBytes, index * kBytes) != kBytes) return -1;
  last_frame = frame;
  queued[index] = 0;
  buffer->index = index;
  buffer->bytesused = kBytes;
  buffer->timestamp = (struct timeval){frame * kPeriod / 1000000, frame * kPeriod % 1000000};
  return 0;
}

int ioctl(int file, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void* data = va_arg(rest, void*);
  va_end(rest);
  if (file != camera || _IOC_TYPE(request) != 'V') return (int)syscall(SYS_ioctl, file, request, data);
  if (access("unplugged", F_OK) == 0) return refuse(ENODEV);

  struct v4l2_buffer* buffer = data;
  switch ((unsigned)request) {
    case VIDIOC_QUERYCAP:
      ((struct v4l2_capability*)data)->capabilities = V4L2_CAP_VIDEO_CAPTURE | V4L2_CAP_STREAMING;
      return 0;
    case VIDIOC_G_FMT:
    case VIDIOC_S_FMT:
      ((struct v4l2_format*)data)->fmt.pix =
          (struct v4l2_pix_format){.width = kWidth, .height = kHeight, .pixelformat = V4L2_PIX_FMT_YUYV};
      return 0;
    case VIDIOC_G_PARM:
      ((struct v4l2_streamparm*)data)->parm.capture.timeperframe = (struct v4l2_fract){1, 25};
      return 0;
    case VIDIOC_REQBUFS: ((struct v4l2_requestbuffers*)data)->count = kBuffers; return 0;
    case VIDIOC_QUERYBUF:
      buffer->length = kBytes;
      buffer->m.offset = buffer->index * kBytes;
      return 0;
    case VIDIOC_QBUF: queued[buffer->index] = 1; return 0;
    case VIDIOC_DQBUF: return give_frame(buffer);
    case VIDIOC_G_INPUT:
    case VIDIOC_S_INPUT:
    case VIDIOC_ENUMINPUT:
    case VIDIOC_STREAMON:
    case VIDIOC_STREAMOFF: return 0;
    default: return refuse(ENODATA);
  }
}
