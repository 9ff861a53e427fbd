<!-- out = -data. The layers and the tensors have different names, since the two APIs go by one each. -->
<net name="negate" version="11">
  <layers>
    <layer id="0" name="data" type="Parameter" version="opset1">
      <data shape="1,3,2,2" element_type="f32"/>
      <output>
        <port id="0" precision="FP32" names="x,image">
          <rt_info><attribute name="layout" version="0" layout="[N,C,H,W]"/></rt_info>
        </port>
      </output>
    </layer>
    <layer id="1" name="out" type="Negative" version="opset1">
      <input><port id="0"/></input>
      <output><port id="1" precision="FP32" names="y"/></output>
    </layer>
    <layer id="2" name="result" type="Result" version="opset1">
      <input><port id="0"/></input>
    </layer>
  </layers>
  <edges>
    <edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
    <edge from-layer="1" from-port="1" to-layer="2" to-port="0"/>
  </edges>
</net>
