// Runs the GStreamer pipeline in its argument, which ends in an appsink called "sink", and writes the bytes of the
// tensors that are attached to each frame to standard output.

#include <gst/analytics/analytics.h>
#include <gst/gst.h>
#include <stdio.h>

int main(int count, char** arguments) {
  gst_init(&count, &arguments);
  GError* error = NULL;
  GstElement* pipeline = gst_parse_launch(arguments[1], &error);
  if (error) return g_printerr("%s\n", error->message), 1;
  GstElement* sink = gst_bin_get_by_name(GST_BIN(pipeline), "sink");
  gst_element_set_state(pipeline, GST_STATE_PLAYING);
  for (GstSample* sample; g_signal_emit_by_name(sink, "try-pull-sample", 30 * GST_SECOND, &sample), sample;) {
    const GstTensorMeta* meta = gst_buffer_get_tensor_meta(gst_sample_get_buffer(sample));
    for (gsize index = 0; meta && index < meta->num_tensors; ++index) {
      GstMapInfo bytes;
      gst_buffer_map(meta->tensors[index]->data, &bytes, GST_MAP_READ);
      fwrite(bytes.data, 1, bytes.size, stdout);
      gst_buffer_unmap(meta->tensors[index]->data, &bytes);
    }
    gst_sample_unref(sample);
  }
  return gst_element_set_state(pipeline, GST_STATE_NULL) == GST_STATE_CHANGE_FAILURE;
}
