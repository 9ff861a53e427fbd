#include "ie/blob.h"

#include <algorithm>
#include <climits>

using namespace tercel;
using namespace tercel::openvino;
using namespace tercel::openvino::ie;

size_t ie_blob::byte_size() const { return (static_cast<size_t>(Shape{elements(), bits}.elements()) + 7) / 8; }

void ie_blob::allocate() {
  const Buffer buffer = Buffer::allocate(byte_size());
  std::fill_n(buffer.data(), buffer.size(), std::byte{0});
  memory = std::make_shared<Memory>(buffer);
}

Shape ie_blob::strides() const {
  const int64_t element = bits / 8;
  const int64_t plane = whole[2] * whole[3] * element;
  if (layout == NHWC) return {whole[1] * plane, element, whole[3] * whole[1] * element, whole[1] * element};
  return {whole[1] * plane, plane, whole[3] * element, element};
}

Buffer ie_blob::bytes() const {
  Buffer buffer = memory->get();
  require(!buffer.empty() || elements() == 0, "the blob has been deallocated");
  if (dims == whole) return buffer;
  const Shape steps = strides();
  const int64_t offset = image * steps[0] + top * steps[2] + left * steps[3];
  return Buffer::borrow(buffer.data() + offset, buffer.size() - offset, buffer.owner());
}

namespace {

std::unique_ptr<ie_blob> described(const tensor_desc_t& description) {
  const ie::Precision& precision = find_precision(description.precision);
  require(precision.bits > 0, "a blob cannot have the precision {}", precision.name);
  const Shape dims = to_shape(description.dims);
  require_layout(description.layout, dims.rank());
  return std::make_unique<ie_blob>(ie_blob{description.layout, precision.value, precision.bits, dims});
}

bool has_four_dims(const ie_blob& blob) { return blob.dims.rank() == 4 && blob.layout != SCALAR; }

ie_blob* make_yuv(std::vector<ie_blob> planes) {
  const Shape luma = planes[0].dims;
  const int64_t chroma_channels = planes.size() == 2 ? 2 : 1;
  for (const ie_blob& plane : planes) {
    require(!plane.is_yuv() && has_four_dims(plane) && plane.precision == U8 && plane.layout == NHWC,
            "a plane must be a U8 blob with the layout NHWC");
    const Shape chroma{luma[0], chroma_channels, luma[2] / 2, luma[3] / 2};
    require(&plane == planes.data() ? luma[1] == 1 && luma[2] % 2 == 0 && luma[3] % 2 == 0 : plane.dims == chroma,
            "a plane of {} does not suit a YUV picture whose luma is {}", to_string(plane.dims), to_string(luma));
  }
  const auto no_memory = std::make_shared<Memory>(Buffer());
  return new ie_blob{.layout = NCHW, .dims = luma, .memory = no_memory, .planes = std::move(planes)};
}

int as_int(size_t count) {
  require(count <= INT_MAX, "the size, {}, does not fit an int", count);
  return static_cast<int>(count);
}

}  // namespace

IEStatusCode ie_blob_make_memory(const tensor_desc_t* description, ie_blob_t** blob) {
  return call({description, blob}, [&] {
    std::unique_ptr<ie_blob> made = described(*description);
    made->allocate();
    *blob = made.release();
  });
}

IEStatusCode ie_blob_make_memory_from_preallocated(const tensor_desc_t* description, void* memory, size_t /*size*/,
                                                   ie_blob_t** blob) {
  return call({description, memory, blob}, [&] {
    std::unique_ptr<ie_blob> made = described(*description);
    made->memory = std::make_shared<Memory>(Buffer::borrow(memory, made->byte_size()));
    *blob = made.release();
  });
}

IEStatusCode ie_blob_make_memory_with_roi(const ie_blob_t* parent, const roi_t* roi, ie_blob_t** blob) {
  return call({parent, roi, blob}, [&] {
    const Shape& dims = parent->dims;
    require(has_four_dims(*parent) && parent->bits >= 8, "a blob of {} has no regions", to_string(dims));
    const auto fits = [](size_t start, size_t size, size_t limit) { return start < limit && size <= limit - start; };
    require(fits(roi->id, 1, dims[0]) && fits(roi->posY, roi->sizeY, dims[2]) && fits(roi->posX, roi->sizeX, dims[3]),
            "{}x{} at ({}, {}) in image {} does not lie within {}", roi->sizeX, roi->sizeY, roi->posX, roi->posY,
            roi->id, to_string(dims));
    ie_blob region = *parent;
    region.dims = {1, dims[1], static_cast<int64_t>(roi->sizeY), static_cast<int64_t>(roi->sizeX)};
    region.image += static_cast<int64_t>(roi->id);
    region.top += static_cast<int64_t>(roi->posY);
    region.left += static_cast<int64_t>(roi->posX);
    // Deallocating either blob leaves the other its memory.
    region.memory = std::make_shared<Memory>(parent->memory->get());
    for (ie_blob& plane : region.planes) plane.memory = std::make_shared<Memory>(plane.memory->get());
    *blob = new ie_blob(std::move(region));
  });
}

IEStatusCode ie_blob_make_memory_nv12(const ie_blob_t* y, const ie_blob_t* uv, ie_blob_t** blob) {
  return call({y, uv, blob}, [&] { *blob = make_yuv({*y, *uv}); });
}

IEStatusCode ie_blob_make_memory_i420(const ie_blob_t* y, const ie_blob_t* u, const ie_blob_t* v, ie_blob_t** blob) {
  return call({y, u, v, blob}, [&] { *blob = make_yuv({*y, *u, *v}); });
}

IEStatusCode ie_blob_size(ie_blob_t* blob, int* elements) {
  return call({blob, elements}, [&] { *elements = as_int(blob->is_yuv() ? blob->planes.size() : blob->elements()); });
}

IEStatusCode ie_blob_byte_size(ie_blob_t* blob, int* bytes) {
  return call({blob, bytes}, [&] { *bytes = blob->is_yuv() ? 0 : as_int(blob->byte_size()); });
}

IEStatusCode ie_blob_get_buffer(const ie_blob_t* blob, ie_blob_buffer_t* buffer) {
  return call({blob, buffer}, [&] { buffer->buffer = blob->memory->get().data(); });
}

IEStatusCode ie_blob_get_cbuffer(const ie_blob_t* blob, ie_blob_buffer_t* buffer) {
  return call({blob, buffer}, [&] { buffer->cbuffer = blob->memory->get().data(); });
}

IEStatusCode ie_blob_get_dims(const ie_blob_t* blob, dimensions_t* dims) {
  return call({blob, dims}, [&] { *dims = to_dimensions(blob->is_yuv() ? Shape() : blob->dims); });
}

IEStatusCode ie_blob_get_layout(const ie_blob_t* blob, layout_e* layout) {
  return call({blob, layout}, [&] { *layout = blob->layout; });
}

IEStatusCode ie_blob_get_precision(const ie_blob_t* blob, precision_e* precision) {
  return call({blob, precision}, [&] { *precision = blob->precision; });
}

void ie_blob_free(ie_blob_t** blob) { free_handle(blob); }

void ie_blob_deallocate(ie_blob_t** blob) {
  if (blob != nullptr && *blob != nullptr) (*blob)->memory->release();
  free_handle(blob);
}
