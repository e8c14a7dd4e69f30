# The wording of the phantom set's reports. Frozen: see phantom.py.

topics:
  - ["catheters, indwelling"]
  - [cardiomegaly]
  - [consolidation, pulmonary edema]
  - [nodule]
  - [pleural effusion, pneumothorax]

present:
  "catheters, indwelling":
    - "a {side} central venous catheter is in place"
    - "there is a {side} subclavian catheter"
    - "{side} picc line ends in the superior vena cava"
    - "a central line enters from the {side}"
    - "the tip of a {side} sided catheter lies in the svc"
  cardiomegaly:
    - "there is {grade} cardiomegaly"
    - "the heart is {adverb} enlarged"
    - "{grade} cardiomegaly is present"
    - "the cardiac silhouette is {adverb} enlarged"
    - "{grade} enlargement of the heart"
    - "heart size is {adverb} increased"
  consolidation:
    - "there is {grade} consolidation in the {side} lung"
    - "{grade} {side} lung consolidation is seen"
    - "the {side} lung shows {grade} consolidation"
    - "an area of {grade} consolidation is present on the {side}"
    - "{grade} {side} sided consolidation"
  pulmonary edema:
    - "there is {grade} pulmonary edema"
    - "{grade} interstitial edema is present"
    - "findings of {grade} pulmonary edema"
    - "both lungs show {grade} edema"
    - "{grade} perihilar edema is seen"
  nodule:
    - "there is a {grade} nodule in the {side} lung"
    - "a {grade} {side} pulmonary nodule is seen"
    - "the {side} lung contains a {grade} nodule"
    - "{grade} round nodule on the {side}"
    - "a {grade} nodule projects over the {side} lung"
  pleural effusion:
    - "there is a {grade} {side} pleural effusion"
    - "{grade} {side} effusion is present"
    - "a {grade} pleural effusion is seen on the {side}"
    - "a {grade} amount of pleural fluid lies at the {side} base"
    - "{grade} {side} sided pleural effusion"
  pneumothorax:
    - "there is a {grade} {side} pneumothorax"
    - "a {grade} pneumothorax is seen on the {side}"
    - "{grade} {side} apical pneumothorax is present"
    - "{grade} {side} sided pneumothorax"
    - "the {side} hemithorax shows a {grade} pneumothorax"

absent:
  cardiomegaly:
    - the heart size is normal
    - heart size is within normal limits
    - the cardiac silhouette is normal in size
    - no cardiomegaly
    - the heart is not enlarged
  consolidation:
    - no focal consolidation
    - there is no consolidation
    - the lungs are free of consolidation
    - no consolidation is seen
  pulmonary edema:
    - no pulmonary edema
    - there is no edema
    - no evidence of pulmonary edema
  pleural effusion:
    - no pleural effusion
    - there is no pleural effusion
    - no effusion is seen
  pneumothorax:
    - no pneumothorax
    - there is no pneumothorax
    - no evidence of pneumothorax

absent_together:
  consolidation + pulmonary edema:
    - no consolidation or edema
    - there is no focal consolidation or pulmonary edema
    - the lungs show no edema or consolidation
  pleural effusion + pneumothorax:
    - no pleural effusion or pneumothorax
    - there is no pneumothorax or pleural effusion
    - no effusion or pneumothorax is seen

closing:
  - the bones are intact
  - no acute bony abnormality
  - the trachea is midline
  - the soft tissues are unremarkable
