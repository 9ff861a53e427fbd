#pragma once

#include "vision/decoders/decoder.h"

namespace tercel::decoders {

Match match_ssd(const Head& head);
Decoded decode_ssd(const Head& head);

Match match_yolov5(const Head& head);
Decoded decode_yolov5(const Head& head);

/// What follows a YOLO candidate's scores. A mask's coefficients are known by the output of prototypes beside them.
enum class Extra { mask, pose, angle };

Match match_yolov8(const Head& head, Extra extra);
Decoded decode_yolov8(const Head& head, Extra extra);

Match match_end_to_end(const Head& head, Extra extra);
Decoded decode_end_to_end(const Head& head, Extra extra);

Match match_yolov8_raw(const Head& head, Extra extra);
Decoded decode_yolov8_raw(const Head& head, Extra extra);

Match match_yolov5_raw(const Head& head);
Decoded decode_yolov5_raw(const Head& head);

Match match_yolox(const Head& head);
Decoded decode_yolox(const Head& head);

Match match_yolov6(const Head& head);
Decoded decode_yolov6(const Head& head);

Match match_yolo_nas(const Head& head);
Decoded decode_yolo_nas(const Head& head);

Match match_yolo_nas_flat(const Head& head);
Decoded decode_yolo_nas_flat(const Head& head);

Match match_nanodet(const Head& head);
Match match_picodet(const Head& head);
Decoded decode_nanodet(const Head& head);

Match match_nanodet_plus(const Head& head);
Decoded decode_nanodet_plus(const Head& head);

Match match_rt_detr(const Head& head);
Decoded decode_rt_detr(const Head& head);

Match match_rt_detr_scores(const Head& head);
Decoded decode_rt_detr_scores(const Head& head);

Match match_detr(const Head& head);
Decoded decode_detr(const Head& head);

Match match_detr_sigmoid(const Head& head);
Match match_rf_detr(const Head& head);
Decoded decode_detr_sigmoid(const Head& head);

Match match_scores_with_boxes(const Head& head);
Decoded decode_scores_with_boxes(const Head& head);

Match match_labelled_boxes(const Head& head);
Decoded decode_labelled_boxes(const Head& head);

Match match_fastestdet(const Head& head);
Decoded decode_fastestdet(const Head& head);

Match match_scrfd(const Head& head);
Decoded decode_scrfd(const Head& head);

Match match_yunet(const Head& head);
Decoded decode_yunet(const Head& head);

}  // namespace tercel::decoders
