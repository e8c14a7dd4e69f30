# IU X-ray's MeSH terms, written Heading/qualifier/..., for each observation.
# An entry matches a term that has its heading and all of its qualifiers, in any order and case.
Enlarged Cardiomediastinum:
  - Mediastinum/enlarged
  - Mediastinum/prominent
  - Mediastinum/large
  - Mass/mediastinum
Cardiomegaly:
  - Cardiomegaly
  - Cardiac Shadow/enlarged
  - Heart/enlarged
  - Heart Atria/enlarged
  - Heart Ventricles/enlarged
Lung Opacity:
  - Opacity
  - Airspace Disease
  - Infiltrate
  - Cicatrix
  - Density/lung
  - Markings/interstitial
  - Lung/interstitial
  - Lung Diseases, Interstitial
Lung Lesion:
  - Nodule
  - Mass/lung
Edema:
  - Pulmonary Edema
  - Pulmonary Congestion
  - Heart Failure
Consolidation:
  - Consolidation
Pneumonia:
  - Pneumonia
Atelectasis:
  - Pulmonary Atelectasis
Pneumothorax:
  - Pneumothorax
  - Hydropneumothorax
  - Hemopneumothorax
Pleural Effusion:
  - Pleural Effusion
  - Hemothorax
  - Hydropneumothorax
  - Hemopneumothorax
Pleural Other:
  - Thickening/pleura
  - Calcinosis/pleura
  - Cicatrix/pleura
  - Fibrosis
  - Pulmonary Fibrosis
Fracture:
  - Fractures, Bone
Support Devices:
  - Catheters, Indwelling
  - Tube, Inserted
  - Implanted Medical Device
  - Medical Device
No Finding:
  - normal
