<!-- out = data times data, as matrices, which takes long enough to be seen computing. No tensor has a name. -->
<net name="square" version="11">
  <layers>
    <layer id="0" name="data" type="Parameter" version="opset1">
      <data shape="?,?" element_type="f32"/>
      <output><port id="0" precision="FP32"/></output>
    </layer>
    <layer id="1" name="out" type="MatMul" version="opset1">
      <data transpose_a="false" transpose_b="false"/>
      <input><port id="0"/><port id="1"/></input>
      <output><port id="2" precision="FP32"/></output>
    </layer>
    <layer id="2" name="result" type="Result" version="opset1">
      <input><port id="0"/></input>
    </layer>
  </layers>
  <edges>
    <edge from-layer="0" from-port="0" to-layer="1" to-port="0"/>
    <edge from-layer="0" from-port="0" to-layer="1" to-port="1"/>
    <edge from-layer="1" from-port="2" to-layer="2" to-port="0"/>
  </edges>
</net>
